# Builds web/ into the program, as the text before and after a page's data.
file(GLOB page_parts CONFIGURE_DEPENDS web/*.html web/*.css web/*.js)
add_custom_command(OUTPUT page_template.c
  COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/web -DOUTPUT=page_template.c
    -P ${PROJECT_SOURCE_DIR}/cmake/page_template.cmake
  DEPENDS ${page_parts} cmake/page_template.cmake
  COMMENT "" VERBATIM)
target_sources(sonde_core PRIVATE ${PROJECT_BINARY_DIR}/page_template.c)
