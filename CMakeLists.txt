cmake_minimum_required(VERSION 3.16)
project(sonde VERSION 0.1.0 LANGUAGES C)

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
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
find_library(IBERTY iberty REQUIRED)
find_library(PFM NAMES libpfm.a pfm REQUIRED)

# What our own code is compiled with. The programs that the tests profile do without it.
add_library(sonde_flags INTERFACE)
target_include_directories(sonde_flags INTERFACE include src)
target_compile_definitions(sonde_flags INTERFACE _GNU_SOURCE SONDE_VERSION="${PROJECT_VERSION}")
target_compile_options(sonde_flags INTERFACE
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wwrite-strings
  -Wno-missing-field-initializers $<$<BOOL:${SONDE_WERROR}>:-Werror>)
if(SONDE_SANITIZE)
  target_compile_options(sonde_flags INTERFACE -fsanitize=${SONDE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(sonde_flags INTERFACE -fsanitize=${SONDE_SANITIZE})
endif()

function(layer_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

layer_sources(library_sources base abi kernel perfdata)
add_library(sonde_objects OBJECT ${library_sources})
target_link_libraries(sonde_objects PUBLIC sonde_flags PkgConfig::ZSTD Threads::Threads)

add_library(sonde_static STATIC)
add_library(sonde_shared SHARED)
target_link_libraries(sonde_static PUBLIC sonde_objects)
target_link_libraries(sonde_shared PRIVATE sonde_objects)
set_target_properties(sonde_static sonde_shared PROPERTIES OUTPUT_NAME sonde)
set_target_properties(sonde_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# All of the profiler but its command line, so that tests can link it.
layer_sources(core_sources binary process unwind pipeline record analysis output doctor)
add_library(sonde_core STATIC ${core_sources})
target_link_libraries(sonde_core PUBLIC sonde_static PkgConfig::ELF ${IBERTY} ${PFM} m)

layer_sources(command_sources cli)
add_executable(sonde ${command_sources})
target_link_libraries(sonde PRIVATE sonde_core)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sonde_shared sonde_flags)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)
endforeach()

if(SONDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
