if(NOT TARGET nmt-preload)
  return()
endif()

foreach(name run signals output live symbols debug_files tree)
  nmt_add_python_test(cli-${name} test_${name} ENVIRONMENT NMT=$<TARGET_FILE:nmt-cli>
    NMT_PRELOAD=$<TARGET_FILE:nmt-preload> CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
endforeach()
