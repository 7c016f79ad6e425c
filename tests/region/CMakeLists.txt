add_subdirectory(${PROJECT_SOURCE_DIR}/fuzz/region player)
string(COMPARE NOTEQUAL "${NMT_SANITIZE}" "" is_sanitized)
add_compile_definitions(NMT_IS_SANITIZED=${is_sanitized})

foreach(trace hotspot-agrees hotspot-differs)
  add_test(NAME region_${trace} COMMAND region-trace replay ${CMAKE_CURRENT_SOURCE_DIR}/${trace}.trace)
endforeach()

nmt_add_test(region_api api_test.c LIBRARIES nmt)
nmt_add_test(region_model model_test.c LIBRARIES region-player)
nmt_add_test(region_torture torture_test.c LIBRARIES nmt)
nmt_add_test(region_ledger ledger_test.c LIBRARIES nmt nmt-report-static)

if(TARGET nmt-preload)
  nmt_add_test(region_hooks hooks_test.c LIBRARIES nmt nmt-report-static)
  add_dependencies(test-region_hooks nmt-preload)
  set_tests_properties(region_hooks PROPERTIES ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:nmt-preload>)
endif()
