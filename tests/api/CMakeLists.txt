foreach(name allocator budgets budget_races changes diagnose guard levels limits pools scopes transients
        transient_races)
  nmt_add_test(api-${name} ${name}.c ../core/support.c LIBRARIES nmt_core)
  # They ask for impossible sizes on purpose.
  target_compile_options(test-api-${name} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-alloc-size-larger-than>)
endforeach()

# Without libnmt.
nmt_add_test(api-disabled-heap disabled_heap.c)
target_compile_definitions(test-api-disabled-heap PRIVATE NMT_DISABLE)
target_include_directories(test-api-disabled-heap PRIVATE ${PROJECT_SOURCE_DIR}/core/include)

if(WIN32)
  add_executable(api-linked linked.c)
  target_link_libraries(api-linked PRIVATE nmt Threads::Threads)
  nmt_add_python_test(api-limit-settings test_programs.Limits
                      ENVIRONMENT EMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR})
endif()
if(WIN32 OR NOT NMT_TOOLS)
  nmt_skip_test(api-programs "needs Linux and NMT_TOOLS")
  return()
endif()
add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)

foreach(name engine linked)
  add_executable(api-${name} ${name}.c)
  target_link_libraries(api-${name} PRIVATE nmt Threads::Threads)
endforeach()
add_executable(api-plain plain.c)
# Without libnmt, so that a call which is not compiled away fails to link.
add_executable(api-disabled ${PROJECT_SOURCE_DIR}/examples/pmr.cc)
target_compile_definitions(api-disabled PRIVATE NMT_DISABLE)
target_include_directories(api-disabled PRIVATE ${PROJECT_SOURCE_DIR}/core/include)

nmt_add_python_test(api-programs test_programs)
# A sanitizer has its own malloc(), and must be loaded first.
if(NOT NMT_SANITIZE)
  nmt_add_python_test(api-preloaded test_preloaded)
endif()

# These ask for impossible sizes, and guard mode never frees a block that was overrun.
set(lenient string_append::allocator_may_return_null=1:detect_leaks=0)
set_tests_properties(api-budgets api-guard api-limits api-programs PROPERTIES
                     ENVIRONMENT_MODIFICATION "ASAN_OPTIONS=${lenient};TSAN_OPTIONS=${lenient}")
