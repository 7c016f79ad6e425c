if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  target_sources(fuzz-mover PRIVATE ${PROJECT_SOURCE_DIR}/tests/embedded/stepper.c
                 ${PROJECT_SOURCE_DIR}/tools/cli/patch/move.c)
  target_include_directories(fuzz-mover PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core
                             ${PROJECT_SOURCE_DIR}/tools/cli)
  set(libraries ${ZYDIS_LIBRARY})
endif()
