# Builds and runs the programs that case.h describes.
include_guard()

# Cases are built as their authors would build them, whatever the project's own build type.
function(nmt_case_options target)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_compile_options(${target} PRIVATE -O2 -g $<$<COMPILE_LANGUAGE:C>:-Wno-missing-prototypes>)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(nmt_add_case_plugins name source)
  foreach(number 1 2)
    add_library(${name}-${number} MODULE ${source})
    set_target_properties(${name}-${number} PROPERTIES PREFIX "")
    target_compile_definitions(${name}-${number} PRIVATE PLUGIN=${number})
    nmt_case_options(${name}-${number})
  endforeach()
endfunction()

# nmt_check_case(TEST TARGET [ALLOCATOR_PATH])
function(nmt_check_case test target)
  add_test(NAME ${test} COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_case.py
           "--allocator=${ARGN}" ${PROJECT_BINARY_DIR}/bin/nmt $<TARGET_FILE:${target}>)
  set_tests_properties(${test} PROPERTIES TIMEOUT 120)
endfunction()

# nmt_add_case(SOURCE [LIBRARIES...]) makes the target case_NAME and the test FOLDER.NAME.
function(nmt_add_case source)
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  add_executable(case_${name} ${source})
  target_link_libraries(case_${name} PRIVATE ${ARGN})
  nmt_case_options(case_${name})
  file(STRINGS ${source} plugin_lines REGEX "^#if.* PLUGIN")
  if(plugin_lines)
    nmt_add_case_plugins(case_${name} ${source})
  endif()
  nmt_check_case(${folder}.${name} case_${name})
endfunction()
