target_sources(nmt-cli PRIVATE resident/mappings.c resident/pieces.c)
