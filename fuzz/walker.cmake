target_sources(fuzz-walker PRIVATE ${PROJECT_SOURCE_DIR}/tests/x86_64/garbage_stacks.c)
