# A damaged recording can hold any figure, so arithmetic on figures wraps.
file(GLOB format_sources ${CMAKE_CURRENT_LIST_DIR}/*.c)
set_source_files_properties(${format_sources} PROPERTIES COMPILE_OPTIONS -fwrapv)
