foreach(name blocks categories hash_map ledger peaks seccomp sites threads)
  nmt_add_test(core-${name} ${name}.c support.c LIBRARIES nmt_core)
  set_tests_properties(core-${name} PROPERTIES ENVIRONMENT NMT_LEVEL=detail)
endforeach()
target_sources(test-core-ledger PRIVATE ${PROJECT_SOURCE_DIR}/tools/report/ledger/extents.c
               ${PROJECT_SOURCE_DIR}/tools/report/ledger/source.c
               ${PROJECT_SOURCE_DIR}/tools/report/collections.c)
target_include_directories(test-core-ledger PRIVATE ${PROJECT_SOURCE_DIR}/tools)

add_executable(print-settings print_settings.c)
target_link_libraries(print-settings PRIVATE nmt_core)
add_test(NAME core-settings
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/settings.sh $<TARGET_FILE:print-settings>)
