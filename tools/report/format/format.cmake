find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/profile.pb-c.c ${generated}/profile.pb-c.h
  COMMAND ${PROTOC_C} -I${CMAKE_CURRENT_LIST_DIR} --c_out=${generated} profile.proto
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/profile.proto
  VERBATIM)
target_sources(nmt-report-static PRIVATE ${generated}/profile.pb-c.c ${generated}/profile.pb-c.h)
target_include_directories(nmt-report-static SYSTEM PRIVATE ${generated})

file(GLOB web_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/web/*)
add_custom_command(
  OUTPUT ${generated}/page.html
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/page.html -P ${CMAKE_CURRENT_LIST_DIR}/web/bundle.cmake
  DEPENDS ${web_files}
  VERBATIM)
set_source_files_properties(
  ${CMAKE_CURRENT_LIST_DIR}/html.c PROPERTIES OBJECT_DEPENDS ${generated}/page.html
  COMPILE_DEFINITIONS NMT_WEB_PAGE="${generated}/page.html")
