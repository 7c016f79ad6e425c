if(NMT_SANITIZE OR NOT NMT_TOOLS)
  return()
endif()

foreach(name libraries consumers)
  nmt_add_python_test(packaging.${name} test_${name})
endforeach()
