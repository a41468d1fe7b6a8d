# libsonde.so and libsonde.a. Both show a program the SONDE_API functions and nothing else.

set(version_script ${CMAKE_CURRENT_LIST_DIR}/libsonde.map)
add_library(sonde_shared SHARED)
target_link_libraries(sonde_shared PRIVATE sonde_objects)
target_link_options(sonde_shared PRIVATE LINKER:--version-script=${version_script})
if(NOT SONDE_SANITIZE) # clang leaves a sanitizer's runtime for the program to bring
  target_link_options(sonde_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(sonde_shared PROPERTIES EXPORT_NAME sonde LINK_DEPENDS ${version_script}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# Visibility means nothing in an archive, so its files are linked into one, whose hidden symbols are
# then made local. That takes machine code, not LTO's, and no section groups: the final link might
# discard ours for the program's copy, which a local symbol cannot refer to.
target_compile_options(sonde_objects PRIVATE -fno-lto)
add_custom_command(OUTPUT libsonde.o
  COMMAND ${CMAKE_LINKER} -r -o libsonde.o $<TARGET_OBJECTS:sonde_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --remove-section=.group libsonde.o
  DEPENDS sonde_objects $<TARGET_OBJECTS:sonde_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(sonde_static STATIC libsonde.o)
target_link_libraries(sonde_static INTERFACE $<BUILD_INTERFACE:PkgConfig::ZSTD>
  $<INSTALL_INTERFACE:sonde::zstd> -pthread)
set_target_properties(sonde_static PROPERTIES LINKER_LANGUAGE C)

foreach(library sonde_shared sonde_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME sonde)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${library} INTERFACE ${sanitizer_flag})
endforeach()
