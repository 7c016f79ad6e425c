target_sources(nmt-cli PRIVATE serve/routes.c)

pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
add_library(nmt-http MODULE serve/http.c)
set_target_properties(nmt-http PROPERTIES PREFIX "" OUTPUT_NAME http
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nmt)
target_include_directories(nmt-http PRIVATE . ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(nmt-http PRIVATE PkgConfig::MICROHTTPD)
add_dependencies(nmt-cli nmt-http)
