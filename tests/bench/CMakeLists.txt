nmt_add_python_test(bench-driver driver ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench)
if(NMT_BENCH AND TARGET nmt-preload)
  nmt_add_python_test(bench-smoke smoke ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench)
endif()
