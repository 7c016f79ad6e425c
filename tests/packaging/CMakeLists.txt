if(WIN32)
  nmt_add_python_test(packaging-windows test_windows)
  return()
endif()

if(NMT_SANITIZE OR NOT NMT_TOOLS)
  return()
endif()

foreach(name libraries consumers install plugins subproject thread_sanitizer)
  nmt_add_python_test(packaging.${name} test_${name})
endforeach()

# The tests build these, each in several ways. Here they get the warnings and clang-tidy.
add_library(packaging-programs OBJECT programs/plugin.c programs/plugin_host.c programs/unordered.c)
target_include_directories(packaging-programs PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
