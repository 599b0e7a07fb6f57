# Small programs that show the tests what the command line cannot.
foreach(program dump_profile dump_table check_base)
  add_executable(${program} programs/${program}.c)
  target_link_libraries(${program} PRIVATE core)
endforeach()

# This one sees only the public interface.
add_executable(spread_run programs/spread_run.c)
target_link_libraries(spread_run PRIVATE gputally)
