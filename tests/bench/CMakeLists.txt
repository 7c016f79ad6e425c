find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(add_harness_test name)
  add_test(NAME bench-${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(bench-${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
                       "PYTHONPATH=${PROJECT_SOURCE_DIR}/bench;NMT_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

add_harness_test(driver)
if(NMT_BENCH AND TARGET nmt-preload)
  add_harness_test(smoke)
endif()
