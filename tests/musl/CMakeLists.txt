# Those tests of other folders that need no library which is built for glibc. faults/test_musl.py
# runs in every build.
if(NOT NMT_LIBC STREQUAL musl)
  return()
endif()
include(../cases/case.cmake)

foreach(source cancellation.c counted_once.cc exit_race.c interrupted.c loader_lock_dlopen.c
        many_dlopens.c many_keys.c new_handler.cc over_budget.cc
        scribbled_environment.c weak_probes.c)
  nmt_add_case(../preload/${source})
endforeach()
set_tests_properties(musl.over_budget PROPERTIES ENVIRONMENT NMT_LIMIT=1M)

nmt_add_test(musl.stack_use_hooks ../proof/stack_use_hooks.c)
set_tests_properties(musl.stack_use_hooks PROPERTIES ENVIRONMENT
                     "LD_PRELOAD=$<TARGET_FILE:nmt-preload>;NMT_DIR=${CMAKE_CURRENT_BINARY_DIR}/ledgers")

# Not those that run the system's own programs or allocators, or need RTLD_DEEPBIND.
set(attaching blocked_in_read all_threads_busy registers_errno string_function waiting_calls
              each_way_to_import detach_restores survives_if_nmt_is_killed loaded_while_attached
              in_a_handler from_the_last_attachment write_is_not_cut_short)
list(TRANSFORM attaching PREPEND "-k;")
nmt_add_python_test(musl-attach test_attach ARGUMENTS ${attaching})
set_tests_properties(musl-attach PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/x86_64)
