target_sources(fuzz-options PRIVATE ${PROJECT_SOURCE_DIR}/tools/cli/values.c)
target_include_directories(fuzz-options PRIVATE ${PROJECT_SOURCE_DIR}/tools/cli)
target_link_options(fuzz-options PRIVATE LINKER:--wrap=nmt_os_warn)
