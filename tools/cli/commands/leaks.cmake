foreach(name arrays chunks graph headroom index kernel live memory modules pointers root_names roots scan search
             stacks suppressions threads verdict)
  target_sources(nmt-cli PRIVATE leaks/${name}.c)
endforeach()
target_sources(nmt-cli PRIVATE attach/image.c attach/process.c)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(nmt-cli PRIVATE leaks/machine_x86_64.c attach/thread_state.c)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  target_sources(nmt-cli PRIVATE leaks/machine_aarch64.c)
else()
  target_sources(nmt-cli PRIVATE leaks/machine_unsupported.c)
endif()

if(NMT_ARCH STREQUAL "x86_64")
  target_sources(nmt-cli PRIVATE leaks/copy.c)
else()
  target_sources(nmt-cli PRIVATE leaks/copy_unsupported.c)
endif()
