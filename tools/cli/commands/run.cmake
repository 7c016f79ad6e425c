target_sources(nmt-cli PRIVATE run/harvest.c run/launch.c run/output.c run/preloadable.c
               run/relay.c run/untracked.c run/watch.c run/witness.c ../preload/program.c)
