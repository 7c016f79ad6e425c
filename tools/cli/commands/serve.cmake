pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
target_sources(nmt-cli PRIVATE serve/routes.c)
target_link_libraries(nmt-cli PRIVATE PkgConfig::MICROHTTPD)
