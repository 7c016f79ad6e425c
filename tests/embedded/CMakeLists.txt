if(NOT NMT_ARCH STREQUAL "x86_64" OR NOT TARGET nmt-cli)
  return()
endif()

if(NMT_TOOLS)
  nmt_add_test(mover mover_test.c stepper.c ${PROJECT_SOURCE_DIR}/tools/cli/patch/move.c
               LIBRARIES nmt-report-static)
  target_include_directories(test-mover PRIVATE ${PROJECT_SOURCE_DIR}/tools/cli)
endif()

if(TARGET nmt-preload)
  foreach(name launched attached)
    nmt_add_python_test(embedded-${name} test_${name}
                        ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/x86_64)
  endforeach()
endif()
