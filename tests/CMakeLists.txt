pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw) # checks our reading of CFI and DWARF
find_program(PYTHON python3)
if(NOT PYTHON)
  message(FATAL_ERROR "The system tests need python3")
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sonde_core PkgConfig::CMOCKA PkgConfig::DW)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 120)
endforeach()

# Tests of threads run once more, under ThreadSanitizer, which mixes with no other sanitizer.
file(GLOB thread_tests CONFIGURE_DEPENDS unit/*_threads_test.c)
if(thread_tests AND NOT SONDE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_library(sonde_tsan STATIC ${library_sources})
  target_link_libraries(sonde_tsan PUBLIC sonde_flags PkgConfig::ZSTD Threads::Threads)
  # gcc warns of each fence. Ours order memory against the kernel, which no sanitizer sees.
  target_compile_options(sonde_tsan PUBLIC -fsanitize=thread $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(sonde_tsan PUBLIC -fsanitize=thread)

  # Older runtimes do not start where the kernel randomises more than 28 bits of an address.
  execute_process(COMMAND setarch -R true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
  if(NOT refused)
    set(fixed_addresses setarch -R)
  endif()

  foreach(source ${thread_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name}_tsan ${source})
    target_link_libraries(${name}_tsan PRIVATE sonde_tsan PkgConfig::CMOCKA)
    add_test(NAME ${name}_tsan COMMAND ${fixed_addresses} $<TARGET_FILE:${name}_tsan>)
    set_tests_properties(${name}_tsan PROPERTIES
      LABELS unit TIMEOUT 300 ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
  endforeach()
endif()

# The command once more, on a simulated kernel with hardware that this machine lacks.
file(GLOB simulated_sources CONFIGURE_DEPENDS simulated/*.c)
add_executable(sonde_simulated ${simulated_sources})
target_link_libraries(sonde_simulated PRIVATE sonde_commands)
target_link_options(sonde_simulated PRIVATE LINKER:--wrap=poll,--wrap=ppoll,--wrap=epoll_wait)

include(../cmake/fuzz.cmake)

set(environment SONDE=$<TARGET_FILE:sonde> SONDE_BUILD=${PROJECT_BINARY_DIR})
if(SONDE_SANITIZE)
  list(APPEND environment SONDE_SANITIZED=1)
endif()

# These compare sample counts with CPU time, or count lost samples, and so run alone.
set(timed_tests "test_(doctor|examples|faults|guest_(arm64|kernel)|record_.*|stacks|stat)$")
file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
# These spend their time in QEMU, the kernel or other programs, and never run sanitized.
if(SONDE_SANITIZE)
  list(FILTER system_tests EXCLUDE REGEX
    "test_(guest_.*|doctor|examples|install|list|package|precise_attrs|record_gaps|uprobes)\\.py$")
endif()
# These are long, and go where others or the fuzzers do. scripts/test runs them only unsanitized.
set(long_tests binaries command_line debug_files exceptions faults file filters inspecting
  kernel_names output record_simulated record_simulated_etm record_targets record_wakeups
  recordings script_trace snapshots sources stacks)
list(TRANSFORM long_tests PREPEND test_)
foreach(source ${system_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME ${name} COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/system/run.py ${name})
  set_tests_properties(${name} PROPERTIES
    LABELS system ENVIRONMENT "${environment}" TIMEOUT 300 SKIP_RETURN_CODE 77)
  if(name MATCHES ${timed_tests})
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
  endif()
endforeach()
set_property(TEST ${long_tests} APPEND PROPERTY LABELS long)
