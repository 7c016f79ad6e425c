# All are linked in, so that nmt.exe and nmt-report.dll need no other file.
foreach(name sqlite3 jansson protobuf-c backtrace z)
  find_library(NMT_${name}_ARCHIVE lib${name}.a REQUIRED)
  target_link_libraries(nmt-report-static PUBLIC ${NMT_${name}_ARCHIVE})
endforeach()
find_path(NMT_REPORT_HEADERS sqlite3.h REQUIRED)
target_include_directories(nmt-report-static SYSTEM PUBLIC ${NMT_REPORT_HEADERS} PRIVATE windows/include)
target_include_directories(nmt-report SYSTEM PRIVATE windows/include)
target_link_libraries(nmt-report-static PUBLIC dbghelp)
target_compile_definitions(nmt-report-static PUBLIC _FILE_OFFSET_BITS=64 _POSIX_THREAD_SAFE_FUNCTIONS)
target_compile_options(nmt-report-static PUBLIC -mno-avx -fms-extensions
                       "SHELL:-include \"${CMAKE_CURRENT_LIST_DIR}/posix.h\"")

nmt_list_exports(nmt-report ${PROJECT_SOURCE_DIR}/core/include/nmt/snapshot.h)
target_sources(nmt-report PRIVATE ${NMT_GENERATED}/nmt-report.def)
set_target_properties(nmt-report PROPERTIES PREFIX "")
