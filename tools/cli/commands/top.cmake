pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
target_sources(nmt-cli PRIVATE top/screen.c)
target_link_libraries(nmt-cli PRIVATE PkgConfig::NCURSES)
