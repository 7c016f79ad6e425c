pkg_check_modules(SERVE_URCU REQUIRED IMPORTED_TARGET liburcu-mb liburcu-cds)
add_library(nmt-serve-table STATIC serve/table.c)
target_include_directories(nmt-serve-table PUBLIC .)
target_link_libraries(nmt-serve-table PUBLIC nmt-report-static PkgConfig::SERVE_URCU)

target_link_libraries(nmt-cli PRIVATE nmt-serve-table)
target_sources(nmt-cli PRIVATE serve/counters.c serve/holdings.c serve/index.c serve/kept.c
               serve/listings.c serve/places.c serve/poller.c serve/processes.c serve/recorder.c
               serve/reports.c serve/routes.c serve/task.c serve/truncation.c serve/watcher.c
               serve/workers.c)
set_source_files_properties(
  serve/index.c PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/serve/index.html
  COMPILE_DEFINITIONS CLI_SERVE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/serve")

pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
add_library(nmt-http MODULE serve/http.c)
set_target_properties(nmt-http PROPERTIES PREFIX "" OUTPUT_NAME http
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nmt)
target_include_directories(nmt-http PRIVATE . ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(nmt-http PRIVATE PkgConfig::MICROHTTPD)
add_dependencies(nmt-cli nmt-http)
