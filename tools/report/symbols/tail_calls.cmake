target_include_directories(nmt-report-static PUBLIC ${PROJECT_SOURCE_DIR})
if(NMT_ARCH STREQUAL "x86_64")
  file(GLOB decoder CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/x86_64/*.c)
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  set(arch ${PROJECT_SOURCE_DIR}/arch)
  target_sources(nmt-report-static PRIVATE ${decoder} ${arch}/x86_64/call.c
                 ${arch}/x86_64/linux/cfi_rule.c ${arch}/common/linux/cfi.c
                 ${arch}/common/linux/eh_frame.c ${arch}/common/linux/eh_index.c)
  target_include_directories(nmt-report-static PRIVATE ${arch}/x86_64)
  target_link_libraries(nmt-report-static PUBLIC ${ZYDIS_LIBRARY})
else()
  target_sources(nmt-report-static PRIVATE ${CMAKE_CURRENT_LIST_DIR}/generic/call_sites.c)
endif()
