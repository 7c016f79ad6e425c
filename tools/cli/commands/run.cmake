target_sources(nmt-cli PRIVATE run/broker.c run/common.c run/harvest.c run/launch.c run/output.c run/preloadable.c
               run/relay.c run/scans.c run/untracked.c run/watch.c run/witness.c
               ../preload/program.c)
if(NMT_ARCH STREQUAL "x86_64")
  target_sources(nmt-cli PRIVATE run/plans.c patch/checks.c patch/code.c patch/move.c patch/names.c
                 patch/planner.c ../preload/embedded/entries.c)
else()
  target_sources(nmt-cli PRIVATE run/plans_unsupported.c)
endif()
