if(NOT TARGET nmt-preload)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(name run signals output live symbols)
  add_test(NAME cli-${name} COMMAND Python3::Interpreter -B -m unittest test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli-${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "NMT=$<TARGET_FILE:nmt-cli>;NMT_PRELOAD=$<TARGET_FILE:nmt-preload>;CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endforeach()
