# Each NAME.cc here is a google-benchmark program, build/bench/NAME, and a suite of bench/run.
# Files called NAME_*.c or NAME_*.cc are compiled into it, and NAME.cmake may add to bench_NAME.
find_package(benchmark REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_support STATIC support/call_paths.cc support/window.cc)
target_link_libraries(bench_support PUBLIC benchmark::benchmark Threads::Threads)
target_include_directories(bench_support PUBLIC .)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(FILTER programs EXCLUDE REGEX _)
list(TRANSFORM programs REPLACE "\\.cc$" "")
foreach(name IN LISTS programs)
  file(GLOB helpers CONFIGURE_DEPENDS ${name}_*.c ${name}_*.cc)
  add_executable(bench_${name} ${name}.cc ${helpers})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(bench_${name} PRIVATE bench_support benchmark::benchmark_main nmt
                                              $<TARGET_NAME_IF_EXISTS:nmt-report>)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
endforeach()

add_subdirectory(instruments)
add_subdirectory(hotspot)
