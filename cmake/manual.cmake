# Installs the manual and the shells' completion.

install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(FILES packaging/libsonde.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES packaging/sonde.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME sonde)
install(FILES packaging/_sonde DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

find_program(HELP2MAN help2man)
if(HELP2MAN AND NOT CMAKE_CROSSCOMPILING)
  # Only an installation needs them, so no build waits for them. Their folder is made now, so that
  # it is not root's after `sudo make install`.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man1)
  install(CODE "execute_process(RESULT_VARIABLE failed COMMAND
      \"${PROJECT_SOURCE_DIR}/packaging/make-man-pages\" \"$<TARGET_FILE:sonde>\"
      \"${PROJECT_BINARY_DIR}/man1\")
    if(failed)
      message(FATAL_ERROR \"The man pages could not be made\")
    endif()")
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man1 TYPE MAN FILES_MATCHING PATTERN *.1)
else()
  install(CODE "message(STATUS \"No man pages: they need help2man and a native build\")")
endif()
