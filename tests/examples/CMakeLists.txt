nmt_add_test(cpp-header header.cc LIBRARIES nmt)
# test_compilers.py builds it too, with other flags.
add_executable(cpp-alone alone.cc)
target_link_libraries(cpp-alone PRIVATE nmt)
add_test(NAME cpp-alone COMMAND cpp-alone)

if(WIN32)
  nmt_skip_test(examples "needs Linux")
  nmt_skip_test(cpp-coroutines "needs std::thread, which this MinGW lacks")
  return()
endif()

nmt_add_test(cpp-coroutines scoped_promise.cc LIBRARIES nmt)
target_compile_features(test-cpp-coroutines PRIVATE cxx_std_20)

set(helpers PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/api)
nmt_add_python_test(examples test_examples.Linked ENVIRONMENT ${helpers})
# A sanitizer has its own malloc(), and must be linked and loaded first.
if(NOT NMT_SANITIZE)
  nmt_add_python_test(examples-preloaded test_examples.Preloaded ENVIRONMENT ${helpers})
  nmt_add_python_test(cpp-compilers test_compilers ENVIRONMENT ${helpers})
endif()
