target_sources(nmt-cli PRIVATE resident/estimate.c resident/heap.c resident/pieces.c resident/split.c
               resident/survey.c)
