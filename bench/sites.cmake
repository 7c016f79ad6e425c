pkg_check_modules(URCU_CDS REQUIRED liburcu-cds)
target_include_directories(bench_sites PRIVATE ${URCU_CDS_INCLUDE_DIRS})
target_link_libraries(bench_sites PRIVATE nmt_core ${URCU_CDS_LINK_LIBRARIES})
