# A script that makes the C file OUTPUT of the BPF object INPUT.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT} "#include \"record/deep/deep_program.h\"
_Alignas(8) static const unsigned char bytes[] = {\n${bytes}\n};
const struct sonde_bytes deep_program_object = { bytes, sizeof bytes };\n")
