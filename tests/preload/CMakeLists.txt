if(NOT TARGET nmt-preload OR NOT TARGET nmt-cli)
  return()
endif()
include(../cases/case.cmake)

find_library(JEMALLOC jemalloc REQUIRED)
find_library(TCMALLOC tcmalloc_minimal REQUIRED)
find_library(MIMALLOC mimalloc REQUIRED)
pkg_check_modules(URCU REQUIRED IMPORTED_TARGET liburcu-bp liburcu-cds)

foreach(source cancellation.c counted_once.cc exit_race.c interrupted.c late_cxx.c
        libc_handle.c loader_lock_dlopen.c many_dlopens.c many_keys.c namespaces.c new_handler.cc
        newer_allocator.c over_budget.cc realloc_race.c scribbled_environment.c unwinder_lock.cc
        weak_probes.c)
  nmt_add_case(${source})
endforeach()
nmt_add_case_plugins(case_late_cxx late_cxx_plugin.cc)
if(NOT NMT_ARCH STREQUAL generic) # libgcc's unwinder makes its own calls to libc
  nmt_add_case(wrapped_libc.c)
  set_target_properties(case_wrapped_libc PROPERTIES ENABLE_EXPORTS ON)
endif()
nmt_add_case(host_liburcu.c PkgConfig::URCU)
nmt_add_case(jemalloc_api.c ${JEMALLOC})
nmt_add_case(tcmalloc_api.cc ${TCMALLOC})
nmt_add_case(mimalloc_api.c ${MIMALLOC})

nmt_add_case(second_allocator.c -Wl,--no-as-needed c ${MIMALLOC})
add_executable(case_loaded_allocator second_allocator.c)
nmt_case_options(case_loaded_allocator)
target_compile_definitions(case_loaded_allocator PRIVATE LIBRARY="${MIMALLOC}")
nmt_check_case(preload.second_allocator.loaded case_loaded_allocator)
nmt_check_case(preload.second_allocator.jemalloc case_loaded_allocator ${JEMALLOC})

nmt_add_case(exported_allocator.c)
set_target_properties(case_exported_allocator PROPERTIES ENABLE_EXPORTS ON)

# A wrapper of malloc that loads the allocator which it forwards to.
function(check_forwarding name library prefix)
  add_library(forwarding_to_${name} MODULE forwarding_allocator.c)
  nmt_case_options(forwarding_to_${name})
  target_compile_definitions(forwarding_to_${name} PRIVATE LIBRARY="${library}" PREFIX="${prefix}")
  nmt_check_case(preload.forwarded.${name} case_forwarded $<TARGET_FILE:forwarding_to_${name}>)
endfunction()
nmt_add_case(forwarded.c)
check_forwarding(mimalloc ${MIMALLOC} mi_)

find_package(TBB QUIET)
if(TBB_FOUND)
  nmt_add_case(tbb_api.cc TBB::tbb TBB::tbbmalloc)
  nmt_check_case(preload.tbb_api.proxy case_tbb_api $<TARGET_FILE:TBB::tbbmalloc_proxy>)
  check_forwarding(tbb $<TARGET_SONAME_FILE_NAME:TBB::tbbmalloc> scalable_)
  nmt_check_case(preload.tbb_api.forwarded case_tbb_api $<TARGET_FILE:forwarding_to_tbb>)
else()
  nmt_skip_test(preload.tbb_api "needs TBB")
endif()

foreach(kind layered wrapping)
  add_library(${kind}_allocator MODULE ${kind}_allocator.c)
  nmt_case_options(${kind}_allocator)
  target_compile_options(${kind}_allocator PRIVATE -fno-builtin -fsemantic-interposition)
  nmt_check_case(preload.counted_once.${kind} case_counted_once $<TARGET_FILE:${kind}_allocator>)
endforeach()

foreach(allocator JEMALLOC TCMALLOC MIMALLOC)
  string(TOLOWER ${allocator} suffix)
  foreach(name counted_once cross_thread_free ctor_dtor cxx_new fork_threads libc_handle
          namespaces over_budget tls_dtor)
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

foreach(name launcher vfork_exit whose_malloc)
  add_executable(case_${name} ${name}.c)
  nmt_case_options(case_${name})
endforeach()
nmt_add_python_test(preload.process test_process)

add_executable(case_static_launcher launcher.c)
nmt_case_options(case_static_launcher)
target_link_options(case_static_launcher PRIVATE -static)
nmt_add_python_test(preload.launchers test_launchers)
