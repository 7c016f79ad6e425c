if(NMT_SANITIZE OR NOT NMT_TOOLS)
  return()
endif()

foreach(name libraries consumers)
  add_test(NAME packaging.${name} COMMAND python3 -B -m unittest test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(packaging.${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT NMT_BUILD_FOLDER=${PROJECT_BINARY_DIR})
endforeach()
