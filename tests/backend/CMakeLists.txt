foreach(name budgets budget_races diagnose guard levels pools scopes)
  nmt_add_test(backend-${name} ${name}.c ../core/support.c LIBRARIES nmt_core)
endforeach()

add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)

add_executable(backend-linked linked.c)
target_link_libraries(backend-linked PRIVATE nmt Threads::Threads)
add_executable(backend-plain plain.c)
# Without libnmt, so that a call which is not compiled away fails to link.
add_executable(backend-disabled ${PROJECT_SOURCE_DIR}/examples/pmr.cc)
target_compile_definitions(backend-disabled PRIVATE NMT_DISABLE)
target_include_directories(backend-disabled PRIVATE ${PROJECT_SOURCE_DIR}/core/include)

find_package(Python3 REQUIRED)
function(add_program_test name)
  add_test(NAME backend-${name} COMMAND Python3::Interpreter -B -m unittest test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(backend-${name} PROPERTIES TIMEOUT 300
                       ENVIRONMENT NMT_TEST_BUILD=${PROJECT_BINARY_DIR})
endfunction()
add_program_test(programs)
# A sanitizer has its own malloc(), and must be loaded first.
if(NMT_TOOLS AND NOT NMT_SANITIZE)
  add_program_test(preloaded)
endif()

# These ask for impossible sizes, and guard mode never frees a block that was overrun.
set(lenient string_append::allocator_may_return_null=1:detect_leaks=0)
set_tests_properties(backend-budgets backend-guard backend-programs PROPERTIES
                     ENVIRONMENT_MODIFICATION "ASAN_OPTIONS=${lenient};TSAN_OPTIONS=${lenient}")
