cmake_minimum_required(VERSION 3.16)

file(STRINGS include/sonde/sonde.h version REGEX "^#define SONDE_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/sonde/sonde.h)
project(sonde VERSION ${version} LANGUAGES C)

option(SONDE_TESTS "Build the tests" OFF)
option(SONDE_WERROR "Treat compiler warnings as errors" OFF)
set(SONDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(PROFILER REQUIRED IMPORTED_TARGET libelf libdeflate liblzma libtraceevent)
find_library(IBERTY iberty REQUIRED)

# What all our own code is compiled with. The programs that the tests profile do without it.
add_library(sonde_checks INTERFACE)
target_compile_options(sonde_checks INTERFACE
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wwrite-strings
  -Wno-missing-field-initializers $<$<BOOL:${SONDE_WERROR}>:-Werror>)
if(SONDE_SANITIZE)
  set(sanitizer_flag -fsanitize=${SONDE_SANITIZE})
  target_compile_options(sonde_checks INTERFACE ${sanitizer_flag} -fno-sanitize-recover=all)
  target_link_options(sonde_checks INTERFACE ${sanitizer_flag})
  # OpenCSD throws exceptions, which clang's ASan bears only if it has seen libstdc++ at the start.
  target_link_options(sonde_checks INTERFACE
    "$<$<C_COMPILER_ID:Clang>:LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state>")
endif()

# The same, for code that may see the internal headers.
add_library(sonde_flags INTERFACE)
target_include_directories(sonde_flags INTERFACE include src)
target_compile_definitions(sonde_flags INTERFACE _GNU_SOURCE SONDE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sonde_flags INTERFACE sonde_checks)

function(layer_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c;src/\\1/*/*.c")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

layer_sources(library_sources base abi kernel perfdata precise)
add_library(sonde_objects OBJECT ${library_sources})
target_link_libraries(sonde_objects PUBLIC sonde_flags PkgConfig::ZSTD Threads::Threads)

# libsonde with its internals in reach. It is an archive, so the linker leaves out a file, such as
# syscalls.c, whose functions a test defines itself.
add_library(sonde_internal STATIC)
target_link_libraries(sonde_internal PUBLIC sonde_objects)

include(cmake/libraries.cmake)

# All of the profiler but its command line, so that tests can link it.
layer_sources(core_sources binary coresight process unwind pipeline record analysis output doctor)
add_library(sonde_core STATIC ${core_sources})
target_link_libraries(sonde_core PUBLIC
  sonde_internal PkgConfig::PROFILER ${IBERTY} ${CMAKE_DL_LIBS} m)

include(cmake/page.cmake)
include(cmake/bpf.cmake)

layer_sources(command_sources cli)
add_library(sonde_commands OBJECT ${command_sources})
target_link_libraries(sonde_commands PUBLIC sonde_core)
add_executable(sonde)
target_link_libraries(sonde PRIVATE sonde_commands)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sonde_shared sonde_checks)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)
endforeach()

add_custom_target(bench_programs)
file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.c)
foreach(source ${benchmarks})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE sonde_shared sonde_flags Threads::Threads m)
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY bench)
  add_dependencies(bench_programs bench_${name})
endforeach()

include(cmake/install.cmake)
include(cmake/manual.cmake)

if(SONDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
