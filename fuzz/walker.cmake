target_sources(fuzz-walker PRIVATE ${PROJECT_SOURCE_DIR}/tests/walker/garbage_stacks.c)
