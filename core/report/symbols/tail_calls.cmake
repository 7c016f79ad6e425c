set(decoder_folder ${PROJECT_SOURCE_DIR}/arch/${NMT_ARCH})
target_sources(nmt-report-static PRIVATE ${decoder_folder}/report/call_sites.c)
target_include_directories(nmt-report-static PUBLIC ${PROJECT_SOURCE_DIR})
if(NMT_ARCH STREQUAL "x86_64")
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  target_sources(nmt-report-static PRIVATE ${decoder_folder}/report/code_file.c
                 ${decoder_folder}/call.c ${decoder_folder}/cfi.c ${decoder_folder}/eh_frame.c)
  target_link_libraries(nmt-report-static PUBLIC ${ZYDIS_LIBRARY})
endif()
