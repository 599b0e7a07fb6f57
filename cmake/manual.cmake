# The man page and shell completions, which the command writes from its own tables.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "Without CMAKE_CROSSCOMPILING_EMULATOR, the man page and completions are left out. "
                  "`gputally manual` prints them.")
  add_custom_target(manual)
  return()
endif()

# A wheel's data goes to the root of the environment, as an installation's goes to its prefix.
if(SKBUILD)
  set(manual_root ${SKBUILD_DATA_DIR}/)
endif()

function(add_manual kind name folder)
  set(file ${PROJECT_BINARY_DIR}/manual/${name})
  add_custom_command(OUTPUT ${file} COMMAND cli manual ${kind} > ${file} DEPENDS cli VERBATIM)
  install(FILES ${file} DESTINATION ${manual_root}${folder})
  set(manual_files ${manual_files} ${file} PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual)
add_manual(man gputally.1 ${CMAKE_INSTALL_MANDIR}/man1)
add_manual(bash gputally ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
add_manual(fish gputally.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
add_manual(zsh _gputally ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
add_custom_target(manual ALL DEPENDS ${manual_files})
