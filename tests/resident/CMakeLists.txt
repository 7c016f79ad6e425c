nmt_add_test(resident-blocks blocks_test.c LIBRARIES nmt nmt-report-static)

if(NOT TARGET nmt-preload)
  return()
endif()
foreach(name fragmented holder)
  add_executable(resident-${name} ${name}.c)
  target_link_libraries(resident-${name} PRIVATE Threads::Threads)
  target_compile_options(resident-${name} PRIVATE -fno-builtin)
endforeach()
target_include_directories(resident-holder PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_link_libraries(resident-holder PRIVATE ${CMAKE_DL_LIBS})
add_library(resident-refusals MODULE refusals.c)
target_link_libraries(resident-refusals PRIVATE ${CMAKE_DL_LIBS})
find_library(JEMALLOC jemalloc REQUIRED)

set(environment
    NMT=$<TARGET_FILE:nmt-cli> NMT_PRELOAD=$<TARGET_FILE:nmt-preload> JEMALLOC=${JEMALLOC}
    FRAGMENTED=$<TARGET_FILE:resident-fragmented> HOLDER=$<TARGET_FILE:resident-holder>
    REFUSALS=$<TARGET_FILE:resident-refusals> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
foreach(name parts owners unseen)
  nmt_add_python_test(resident-${name} test_${name} ENVIRONMENT ${environment})
endforeach()
