# Each NAME.c becomes bin/fuzz-NAME, linked with the tracker and the report library unless
# NAME.cmake sets `libraries` otherwise. fuzz/run configures this build.
if(NOT TARGET region-player)
  add_subdirectory(region)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz-${name} ${source})
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  set(libraries nmt_core nmt-report-static)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
  target_link_libraries(fuzz-${name} PRIVATE ${libraries})
endforeach()
