foreach(name diff folder names recording timeline)
  nmt_add_test(report-${name} ${name}_test.c LIBRARIES nmt-report-static)
endforeach()
nmt_add_test(report-api api_test.c LIBRARIES nmt-report)
set_tests_properties(report-api PROPERTIES ENVIRONMENT NMT_LEVEL=detail)
target_compile_options(test-report-api PRIVATE -g)

if(TARGET nmt-preload)
  add_test(NAME report-api-preloaded COMMAND test-report-api)
  set_tests_properties(report-api-preloaded PROPERTIES TIMEOUT 300
                       ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:nmt-preload>;NMT_PUBLISH=0")
endif()
