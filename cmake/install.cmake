# What is installed, and the files by which pkg-config and CMake find it wherever it is moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS sonde)
install(TARGETS sonde_shared sonde_static EXPORT sonde
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/sonde TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sonde)
write_basic_package_version_file(package/sonde-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT sonde NAMESPACE sonde:: FILE sonde-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/sonde-config.cmake ${PROJECT_BINARY_DIR}/package/sonde-config-version.cmake
  DESTINATION ${package_folder})

# Further arguments are flags for the linker.
function(write_pkg_config file includedir libdir)
  string(JOIN " " libs "-L\${libdir}" ${ARGN} ${sanitizer_flag} -lsonde)
  configure_file(cmake/sonde.pc.in ${file} @ONLY)
endfunction()

file(RELATIVE_PATH to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
write_pkg_config(package/sonde.pc "\${pcfiledir}/${to_headers}" "\${pcfiledir}/..")
install(FILES ${PROJECT_BINARY_DIR}/package/sonde.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# For PKG_CONFIG_PATH=build. The loader would not look there unless told.
string(REPLACE " " "\\ " folders "${PROJECT_SOURCE_DIR}/include;${PROJECT_BINARY_DIR}")
write_pkg_config(sonde.pc ${folders} "-Wl,-rpath,\${libdir}")
