target_sources(nmt-cli PRIVATE run/harvest.c run/launch.c run/preloadable.c)
