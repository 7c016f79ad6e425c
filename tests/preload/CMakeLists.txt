if(NOT TARGET nmt-preload OR NOT TARGET nmt-cli)
  return()
endif()
include(../cases/case.cmake)

find_library(JEMALLOC jemalloc REQUIRED)
find_library(TCMALLOC tcmalloc_minimal REQUIRED)
find_library(MIMALLOC mimalloc REQUIRED)
pkg_check_modules(URCU REQUIRED IMPORTED_TARGET liburcu-bp liburcu-cds)

foreach(source cancellation.c counted_once.cc exit_race.c interrupted.c late_cxx.c
        loader_lock_dlopen.c many_dlopens.c many_keys.c new_handler.cc over_budget.cc
        realloc_race.c scribbled_environment.c unwinder_lock.cc weak_probes.c)
  nmt_add_case(${source})
endforeach()
nmt_add_case_plugins(case_late_cxx late_cxx_plugin.cc)
if(NMT_ARCH STREQUAL "x86_64") # elsewhere libgcc walks the stack, and makes its own calls to libc
  nmt_add_case(wrapped_libc.c)
  set_target_properties(case_wrapped_libc PROPERTIES ENABLE_EXPORTS ON)
endif()
nmt_add_case(host_liburcu.c PkgConfig::URCU)
nmt_add_case(jemalloc_api.c ${JEMALLOC})
nmt_add_case(tcmalloc_api.cc ${TCMALLOC})
nmt_add_case(mimalloc_api.c ${MIMALLOC})

add_library(layered_allocator MODULE layered_allocator.c)
nmt_case_options(layered_allocator)
target_compile_options(layered_allocator PRIVATE -fno-builtin -fsemantic-interposition)
nmt_check_case(preload.counted_once.layered case_counted_once $<TARGET_FILE:layered_allocator>)

foreach(allocator JEMALLOC TCMALLOC MIMALLOC)
  string(TOLOWER ${allocator} suffix)
  foreach(name counted_once cross_thread_free ctor_dtor cxx_new fork_threads over_budget
          tls_dtor)
    nmt_check_case(preload.${name}.${suffix} case_${name} ${${allocator}})
  endforeach()
endforeach()
set_tests_properties(preload.over_budget preload.over_budget.jemalloc preload.over_budget.tcmalloc
                     preload.over_budget.mimalloc PROPERTIES ENVIRONMENT NMT_LIMIT=1M)
# Tracked or not, jemalloc swallows the handler's exception and mimalloc aborts.
nmt_check_case(preload.new_handler.tcmalloc case_new_handler ${TCMALLOC})

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # clang puts the sanitizer's malloc in the executable
  add_executable(case_sanitized counted_once.cc)
  nmt_case_options(case_sanitized)
  target_link_options(case_sanitized PRIVATE -fsanitize=address)
  nmt_check_case(preload.counted_once.asan case_sanitized)
endif()

foreach(name vfork_exit whose_malloc)
  add_executable(case_${name} ${name}.c)
  nmt_case_options(case_${name})
endforeach()
nmt_add_python_test(preload.process test_process)
