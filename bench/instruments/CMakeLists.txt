set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(bench_launch launch.c)
set_target_properties(bench_launch PROPERTIES OUTPUT_NAME launch)

add_library(bench_floor MODULE floor.c)
set_target_properties(bench_floor PROPERTIES OUTPUT_NAME floor)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  add_executable(bench_count count.cc)
  set_target_properties(bench_count PROPERTIES OUTPUT_NAME count)
  target_include_directories(bench_count PRIVATE ${PROJECT_SOURCE_DIR}/tools)
  target_link_libraries(bench_count PRIVATE ${ZYDIS_LIBRARY})
endif()

add_executable(hold-stacks hold_stacks.cc)
target_link_libraries(hold-stacks PRIVATE bench_support)

add_executable(hold-blocks hold_blocks.c)
if(NOT NMT_SANITIZE)
  add_executable(hold-blocks-lsan hold_blocks.c)
  target_link_options(hold-blocks-lsan PRIVATE -fsanitize=leak)
endif()

add_executable(fast-paths fast_paths.c)
target_link_libraries(fast-paths PRIVATE nmt Threads::Threads)

pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
add_executable(linked-sqlite linked_sqlite.c)
target_link_libraries(linked-sqlite PRIVATE nmt PkgConfig::SQLITE)
