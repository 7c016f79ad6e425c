nmt_add_test(serve-table-races table_races.c LIBRARIES nmt-serve-table)

# It links the tracker, so that the server is also tested under the sanitizers, which have no shim.
add_executable(serve-subject subject.c)
target_compile_options(serve-subject PRIVATE -g)
target_link_libraries(serve-subject PRIVATE nmt Threads::Threads)

set(helpers ${PROJECT_SOURCE_DIR}/tests)
foreach(name answers counters kept page races)
  nmt_add_python_test(serve-${name} test_${name} ENVIRONMENT NMT=$<TARGET_FILE:nmt-cli> NMT_PRELOAD=
    SUBJECT=$<TARGET_FILE:serve-subject>
    PYTHONPATH=${helpers}/cli:${helpers}/formats:${helpers}/hosts:${PROJECT_SOURCE_DIR}/bench)
endforeach()
