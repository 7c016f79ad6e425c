find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# cmocka 2 deprecates assertions whose replacements version 1 lacks.
target_compile_options(PkgConfig::CMOCKA INTERFACE
  $<$<VERSION_GREATER_EQUAL:${CMOCKA_VERSION},2>:-Wno-deprecated-declarations>)
find_package(Threads REQUIRED)
link_libraries(${NMT_LIBC_PARTS} $<$<PLATFORM_ID:Linux>:rt>)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# A port that builds only the libraries has installed another build's command beside them.
if(NOT NMT_TOOLS AND NOT WIN32)
  if(NOT EXISTS ${PROJECT_BINARY_DIR}/bin/nmt)
    message(FATAL_ERROR "NMT_TESTS needs NMT_TOOLS")
  endif()
  add_executable(nmt-cli IMPORTED)
  set_target_properties(nmt-cli PROPERTIES IMPORTED_LOCATION ${PROJECT_BINARY_DIR}/bin/nmt)
endif()

function(nmt_skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${name}: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()

function(nmt_add_test_run name program)
  add_test(NAME ${name} COMMAND ${program})
  # cmocka ends with this line only if nothing has failed.
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_REGULAR_EXPRESSION " SKIPPED TEST\\(S\\)\n$")
endfunction()

# nmt_add_test(NAME SOURCES... [LIBRARIES ...]) builds test-NAME and runs it as the test NAME.
# Link nmt for the public API, or nmt_core to reach inside.
function(nmt_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_UNPARSED_ARGUMENTS} ${arg_SOURCES})
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test-${name} PRIVATE PkgConfig::CMOCKA Threads::Threads ${arg_LIBRARIES})
  nmt_add_test_run(${name} test-${name})
endfunction()

# nmt_add_python_test(NAME MODULE [ARGUMENTS ...] [ENVIRONMENT ...]) runs a unittest module of the
# current folder.
function(nmt_add_python_test name module)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ARGUMENTS;ENVIRONMENT")
  # By its path, or a cross build would run it in the emulator, and Wine drops its exit status.
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m unittest -v ${module} ${arg_ARGUMENTS}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND arg_ENVIRONMENT NMT_BUILD_FOLDER=${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${arg_ENVIRONMENT}"
                       ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests
                       SKIP_REGULAR_EXPRESSION "OK \\(skipped=" FAIL_REGULAR_EXPRESSION "Ran 0 tests")
endfunction()

set(folders_without_tools api cases cli core embedded faults leaks preload tarball walker windows x86_64)
if(NMT_LIBC STREQUAL musl) # the others need libraries that are built for glibc
  set(folders_without_tools api cases core faults musl)
endif()
set(folders_on_windows api core examples packaging region report windows)
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  if(WIN32 AND NOT name IN_LIST folders_on_windows)
    nmt_skip_test(tests/${name} "needs Linux")
  elseif(NMT_TOOLS OR WIN32 OR name IN_LIST folders_without_tools)
    add_subdirectory(${folder})
  else()
    nmt_skip_test(tests/${name} "needs NMT_TOOLS")
  endif()
endforeach()
