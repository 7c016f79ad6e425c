foreach(name allocators diff folder names recording timeline)
  if(WIN32 AND name MATCHES "allocators|folder")
    nmt_skip_test(report-${name} "needs Linux")
    continue()
  endif()
  nmt_add_test(report-${name} ${name}_test.c LIBRARIES nmt-report-static)
endforeach()
nmt_add_test(report-api api_test.c LIBRARIES nmt-report)
if(WIN32) # for the calls of POSIX
  target_link_libraries(test-report-api PRIVATE nmt-report-static)
endif()
set_tests_properties(report-api PROPERTIES ENVIRONMENT NMT_LEVEL=detail)
target_compile_options(test-report-api PRIVATE -g)

if(TARGET nmt-preload)
  add_test(NAME report-api-preloaded COMMAND test-report-api)
  set_tests_properties(report-api-preloaded PROPERTIES TIMEOUT 300
                       ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:nmt-preload>;NMT_PUBLISH=0")
endif()

nmt_add_test(report-sampling sampling_test.c ../core/support.c LIBRARIES nmt_core nmt-report-static)
set_tests_properties(report-sampling PROPERTIES ENVIRONMENT "NMT_LEVEL=sampled;NMT_SAMPLE=4k")
