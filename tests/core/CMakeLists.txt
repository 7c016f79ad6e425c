foreach(name blocks categories hash_map ledger modules peaks seccomp sites threads)
  if(WIN32 AND name MATCHES "ledger|seccomp")
    nmt_skip_test(core-${name} "needs fork()")
    continue()
  endif()
  nmt_add_test(core-${name} ${name}.c support.c LIBRARIES nmt_core)
  set_tests_properties(core-${name} PROPERTIES ENVIRONMENT NMT_LEVEL=detail)
endforeach()
if(TARGET test-core-ledger)
  target_sources(test-core-ledger PRIVATE ${PROJECT_SOURCE_DIR}/tools/report/ledger/extents.c
                 ${PROJECT_SOURCE_DIR}/tools/report/ledger/source.c
                 ${PROJECT_SOURCE_DIR}/tools/report/collections.c)
  target_include_directories(test-core-ledger PRIVATE ${PROJECT_SOURCE_DIR}/tools)
endif()

add_executable(print-settings print_settings.c)
target_link_libraries(print-settings PRIVATE nmt_core)
add_test(NAME core-settings
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/settings.sh ${CMAKE_CROSSCOMPILING_EMULATOR}
                 $<TARGET_FILE:print-settings>)

foreach(number RANGE 3)
  add_library(module-${number} MODULE module.c)
  set_target_properties(module-${number} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY .)
  target_compile_definitions(module-${number} PRIVATE NUMBER=${number})
  add_dependencies(test-core-modules module-${number})
endforeach()
target_compile_definitions(test-core-modules PRIVATE MODULE_COUNT=4
                           MODULE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
