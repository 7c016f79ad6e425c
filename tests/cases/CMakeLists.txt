if(NOT TARGET nmt-preload OR NOT TARGET nmt-cli)
  return()
endif()
include(case.cmake)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c *.cc)
if(NOT NMT_ARCH STREQUAL "x86_64") # it needs imports patched before they are bound
  list(REMOVE_ITEM sources deepbind_counted.c)
endif()
if(NMT_ARCH STREQUAL generic) # libgcc trusts the stack
  list(REMOVE_ITEM sources jit_frames.c)
endif()
foreach(source ${sources})
  nmt_add_case(${source})
endforeach()
target_compile_options(case_odd_frames PRIVATE -Wno-vla)
