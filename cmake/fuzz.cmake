# sonde_fuzz has all the fuzz targets. It needs clang's libFuzzer, and is guided by coverage where
# SONDE_SANITIZE has fuzzer-no-link.
if(NOT SONDE_SANITIZE MATCHES address OR NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
  return()
endif()

file(GLOB fuzz_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fuzz/*.c)
add_executable(sonde_fuzz ${fuzz_sources} $<FILTER:$<TARGET_OBJECTS:sonde_commands>,EXCLUDE,/main\\.c>)
target_link_libraries(sonde_fuzz PRIVATE sonde_core)
target_compile_options(sonde_fuzz PRIVATE -fsanitize=fuzzer)
target_link_options(sonde_fuzz PRIVATE -fsanitize=fuzzer
  LINKER:--wrap=open,--wrap=openat,--wrap=tracefs_open,--wrap=usable_threads)

add_test(NAME fuzz COMMAND ${PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/fuzz/run.py
  --fuzzer $<TARGET_FILE:sonde_fuzz>)
set_tests_properties(fuzz PROPERTIES LABELS fuzz TIMEOUT 300 SKIP_RETURN_CODE 77)
