# Windows has some of the commands, and a `run` of its own. It refuses the others by name.
set(present "/(baseline|check|diff|ps|report|run|save)\\.c$")
set(absent ${commands})
list(FILTER absent EXCLUDE REGEX ${present})
list(TRANSFORM absent REPLACE ".*/(.*)\\.c$" "\"\\1\"")
list(JOIN absent ", " absent)
file(CONFIGURE OUTPUT absent_commands.h CONTENT "${absent}\n")

list(FILTER commands INCLUDE REGEX ${present})
list(TRANSFORM commands REPLACE "commands/run\\.c$" windows/run.c)
list(APPEND sources run/common.c run/output.c)
set(parts "")
include_directories(SYSTEM ../report/windows/include)
add_link_options(LINKER:--stack,8388608) # as on Linux
