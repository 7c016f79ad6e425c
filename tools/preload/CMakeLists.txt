# The shim holds the whole tracker and exports the public API, so it interposes libnmt too.
file(GLOB sources CONFIGURE_DEPENDS *.c embedded/*.c ${NMT_LIBC}/*.c)
if(NMT_ARCH STREQUAL x86_64 AND NMT_LIBC STREQUAL glibc)
  list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/x86_64/lazy_binding.c)
else()
  list(APPEND sources generic/lazy_binding.c)
endif()
add_library(nmt-preload SHARED ${sources})
add_library(nmt::preload ALIAS nmt-preload)
target_link_libraries(nmt-preload PRIVATE nmt_core)
nmt_export_tracker(nmt-preload WITH_HOOKS)
set_target_properties(nmt-preload PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_options(nmt-preload PRIVATE -fno-plt -fno-builtin -fasynchronous-unwind-tables
                       -fno-stack-protector ${NMT_NO_FORTIFY})
set_source_files_properties(syscalls.c PROPERTIES COMPILE_OPTIONS -O2) # for its tail call
# initfirst: see lifecycle.c. norelro: lookup.c writes to the shim's imports. separate-code: the
# symbol table, which binding.c writes to, shares no page with code.
set(hook_link_options LINKER:-z,initfirst LINKER:-z,norelro LINKER:-z,separate-code)
target_link_options(nmt-preload PRIVATE ${hook_link_options})

if(NMT_ARCH STREQUAL generic) # see generic/unwinder.c
  target_sources(nmt-preload PRIVATE generic/unwinder.c)
  target_link_options(nmt-preload PRIVATE -static-libgcc LINKER:--wrap=_dl_find_object,--wrap=pthread_once)
elseif(NMT_ARCH STREQUAL x86_64 AND NMT_LIBC STREQUAL glibc)
  # nmt_track_process() must know the CPU's lazy binding, and musl cannot leave a TLS import empty.
  add_subdirectory(linked)
endif()
