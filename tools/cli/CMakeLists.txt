file(GLOB sources CONFIGURE_DEPENDS *.c ${NMT_OS}/*.c)
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
# A command that needs further libraries or sources adds them in commands/NAME.cmake.
file(GLOB parts CONFIGURE_DEPENDS commands/*.cmake)
include(${NMT_OS}/commands.cmake OPTIONAL) # a system that lacks some changes these lists

# commands/NAME.c defines NAME_command.
set(command_list "")
foreach(path ${commands})
  cmake_path(GET path STEM name)
  string(APPEND command_list "COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT command_list.h CONTENT "${command_list}")

add_executable(nmt-cli ${sources} ${commands})
set_target_properties(nmt-cli PROPERTIES OUTPUT_NAME nmt
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(nmt-cli PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(nmt-cli PRIVATE NMT_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(nmt-cli PRIVATE nmt-report-static)

foreach(part ${parts})
  include(${part})
endforeach()
