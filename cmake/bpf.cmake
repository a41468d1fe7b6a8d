# Builds in the BPF program that copies deep stacks, and libbpf to load it. Both are optional.
pkg_check_modules(LIBBPF QUIET libbpf>=1.0)
find_library(LIBBPF_ARCHIVE libbpf.a HINTS ${LIBBPF_LIBRARY_DIRS})
find_library(ZLIB z)
find_program(BPF_COMPILER NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14)
set(bpf_arch_x86_64 x86)
set(bpf_arch_aarch64 arm64)
set(bpf_arch ${bpf_arch_${CMAKE_SYSTEM_PROCESSOR}})
if(NOT (LIBBPF_FOUND AND LIBBPF_ARCHIVE AND ZLIB AND BPF_COMPILER AND bpf_arch))
  message(STATUS "Stacks will be cut at 64 KB: deeper ones need clang, and libbpf 1.0 as an archive")
  return()
endif()

# The kernel's headers are those of the machine that sonde is built for.
set(bpf_includes ${LIBBPF_INCLUDEDIR} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM bpf_includes PREPEND -idirafter)
set(bpf_object ${PROJECT_BINARY_DIR}/deep_copier.bpf.o)
add_custom_command(OUTPUT ${bpf_object}
  COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -ffreestanding -Wall
    $<$<BOOL:${SONDE_WERROR}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
    -D__TARGET_ARCH_${bpf_arch} -Isrc ${bpf_includes}
    -c src/record/deep/bpf/copier.c -o ${bpf_object}
  DEPENDS src/record/deep/bpf/copier.c src/record/deep/bpf/copier.h src/unwind/deep_copy.h
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "" COMMAND_EXPAND_LISTS VERBATIM)

# A compiler's cache does not see what the assembler includes, so the object becomes C.
add_custom_command(OUTPUT deep_copier.c
  COMMAND ${CMAKE_COMMAND} -DINPUT=${bpf_object} -DOUTPUT=deep_copier.c
    -P ${PROJECT_SOURCE_DIR}/cmake/bpf_bytes.cmake
  DEPENDS ${bpf_object} cmake/bpf_bytes.cmake
  COMMENT "" VERBATIM)
target_sources(sonde_core PRIVATE ${PROJECT_BINARY_DIR}/deep_copier.c)
set_source_files_properties(src/record/deep/deep_program.c PROPERTIES
  COMPILE_DEFINITIONS HAVE_BPF INCLUDE_DIRECTORIES "${LIBBPF_INCLUDE_DIRS}")
target_link_libraries(sonde_core PUBLIC ${LIBBPF_ARCHIVE} PkgConfig::PROFILER ${ZLIB})
