# Run by cpack on the staged files, to put them where Debian expects them.
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
if(EXISTS ${share}/man) # a cross build may have no manual
  # Debian's zsh looks in site-functions only under /usr/local.
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  execute_process(COMMAND gzip -9n ${share}/man/man1/gputally.1 COMMAND_ERROR_IS_FATAL ANY)
endif()
file(RENAME ${share}/doc/gputally/LICENSE ${share}/doc/gputally/copyright)
