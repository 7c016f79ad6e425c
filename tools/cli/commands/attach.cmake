target_sources(nmt-cli PRIVATE attach/level.c attach/options.c)
if(NMT_ARCH STREQUAL "x86_64")
  target_sources(nmt-cli PRIVATE attach/deliver.c attach/image.c attach/process.c attach/remote.c
                 attach/safe_point.c attach/borrow.c attach/thread_state.c attach/patches.c
                 attach/plans.c attach/container.c attach/filters.c attach/musl.c)
else()
  target_sources(nmt-cli PRIVATE attach/unsupported.c)
endif()
