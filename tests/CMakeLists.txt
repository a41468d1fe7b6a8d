pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw) # checks our reading of CFI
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

set(environment SONDE=$<TARGET_FILE:sonde> SONDE_BUILD=${PROJECT_BINARY_DIR})
if(SONDE_SANITIZE)
  list(APPEND environment SONDE_SANITIZED=1)
endif()

# Serial, because they compare sample counts with CPU time and count lost samples.
file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(source ${system_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME ${name} COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/system/run.py ${name})
  set_tests_properties(${name} PROPERTIES
    LABELS system ENVIRONMENT "${environment}" TIMEOUT 300 RUN_SERIAL ON SKIP_RETURN_CODE 77)
endforeach()
