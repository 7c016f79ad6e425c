if(NMT_TEST_TARBALL) # ports/old-glibc makes it, and fetches the glibcs
  nmt_add_python_test(tarball test_tarball ENVIRONMENT NMT=$<TARGET_FILE:nmt-cli>
    NMT_PRELOAD=$<TARGET_FILE:nmt-preload> CC=${CMAKE_C_COMPILER}
    NMT_TEST_PROGRAMS=${PROJECT_BINARY_DIR}/tests/faults
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/faults:${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/hosts)
endif()
