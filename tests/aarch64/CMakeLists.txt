if(NOT NMT_ARCH STREQUAL aarch64)
  return()
endif()

if(NOT NMT_SANITIZE) # its shadow knows no tags, and it instruments a resolver
  nmt_add_test(arm-tags tags_test.c ../core/support.c LIBRARIES nmt_core)

  add_library(resolver SHARED lazy_binding_test.c)
  set_target_properties(resolver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(resolver PRIVATE PLUGIN)
  target_link_libraries(resolver PUBLIC nmt)
  nmt_add_test(arm-lazy_binding lazy_binding_test.c LIBRARIES resolver)
  target_link_options(test-arm-lazy_binding PRIVATE LINKER:-z,lazy)
endif()

if(TARGET nmt-preload AND TARGET nmt-cli)
  include(../cases/case.cmake)
  add_library(tagging_allocator MODULE tagging_allocator.c)
  add_executable(case_tagged_heap tagged_heap.c)
  add_dependencies(case_tagged_heap tagging_allocator)
  nmt_case_options(tagging_allocator)
  nmt_case_options(case_tagged_heap)
  nmt_check_case(aarch64.tagged_heap case_tagged_heap $<TARGET_FILE:tagging_allocator>)
endif()
