pkg_check_modules(REPORT_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf sqlite3 zlib liblzma jansson
                  libprotobuf-c)
find_path(NMT_DEBUGINFOD_HEADERS elfutils/debuginfod.h REQUIRED)
target_link_libraries(nmt-report-static PUBLIC PkgConfig::REPORT_LIBRARIES)

file(GLOB live CONFIGURE_DEPENDS live/*.c) # all of it rests on /proc
target_sources(nmt-report-static PRIVATE ${live})
include(symbols/tail_calls.cmake)

target_link_options(nmt-report PRIVATE LINKER:--as-needed)
nmt_version_symbols(nmt-report)
