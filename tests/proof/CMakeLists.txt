if(NOT NMT_TOOLS)
  return()
endif()

add_library(proof-support OBJECT trial.c work.c ../core/support.c)
target_include_directories(proof-support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(proof-support PUBLIC nmt_core nmt-report-static PkgConfig::CMOCKA)

function(add_proof name)
  nmt_add_test(proof-${name} ${name}.c LIBRARIES proof-support nmt_core)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(test-proof-${name} PRIVATE ${ARGN})
endfunction()

# The same again at the sampled level, where blocks of a few bytes get a stack about as often as not.
function(add_sampled_proof name sample_bytes)
  nmt_add_test_run(proof-${name}-sampled test-proof-${name})
  set_tests_properties(proof-${name}-sampled PROPERTIES
                       ENVIRONMENT "NMT_TEST_LEVEL=sampled;NMT_SAMPLE=${sample_bytes}")
endfunction()

add_proof(torture)
add_sampled_proof(torture 16)
# The sanitizers need address space, stack and system calls of their own.
if(NMT_SANITIZE)
  return()
endif()
add_proof(faults nmt_syscall6)
add_proof(hardships)
add_proof(kills)
add_proof(peaks)
foreach(name faults hardships kills peaks)
  add_sampled_proof(${name} 4)
endforeach()
if(NMT_ARCH STREQUAL x86_64)
  add_proof(steps nmt_os_set_exit_hook)
  add_sampled_proof(steps 1) # it compares runs, so each block must get its stack
endif()
if(NOT NMT_ARCH STREQUAL generic)
  add_proof(stack_use)
  add_sampled_proof(stack_use 4)

  nmt_add_test(proof-stack_use_hooks stack_use_hooks.c)
  target_link_options(test-proof-stack_use_hooks PRIVATE LINKER:-z,now)
  set(ledgers ${CMAKE_CURRENT_BINARY_DIR}/ledgers)
  set_tests_properties(proof-stack_use_hooks PROPERTIES
                       ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:nmt-preload>;NMT_DIR=${ledgers}")
endif()

# For ./dev scale.
add_executable(scale-host scale_host.c)
target_link_libraries(scale-host PRIVATE nmt Threads::Threads)
