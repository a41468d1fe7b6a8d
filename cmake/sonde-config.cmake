# find_package(sonde) gives sonde::sonde, the shared library, and sonde::sonde_static.

# Only the static library needs this, so its absence is left for the linker to report.
if(NOT TARGET sonde::zstd)
  find_library(SONDE_ZSTD_LIBRARY zstd)
  add_library(sonde::zstd INTERFACE IMPORTED)
  set_target_properties(sonde::zstd PROPERTIES INTERFACE_LINK_LIBRARIES
    "$<IF:$<BOOL:${SONDE_ZSTD_LIBRARY}>,${SONDE_ZSTD_LIBRARY},zstd>")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/sonde-targets.cmake")
