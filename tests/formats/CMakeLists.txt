add_library(formats-builder STATIC builder.c)
target_link_libraries(formats-builder PUBLIC nmt-report-static)
nmt_add_test(formats-text text_test.c LIBRARIES formats-builder)

nmt_add_test(formats-no-memory no_memory_test.c LIBRARIES formats-builder)
target_link_options(test-formats-no-memory PRIVATE
                    LINKER:--wrap=calloc,--wrap=reallocarray,--wrap=strdup)

add_executable(make-recording make_recording.c)
target_link_libraries(make-recording PRIVATE formats-builder)

if(NOT TARGET nmt-preload)
  return()
endif()
add_executable(formats-subject subject.c)
target_link_libraries(formats-subject PRIVATE Threads::Threads)
add_executable(formats-lifetimes lifetimes.c)
target_link_libraries(formats-lifetimes PRIVATE Threads::Threads)

# These drive nmt and the real tools that read its output. A test whose tool is missing is skipped.
set(environment
    NMT=$<TARGET_FILE:nmt-cli> NMT_PRELOAD=$<TARGET_FILE:nmt-preload>
    MAKE_RECORDING=$<TARGET_FILE:make-recording> SUBJECT=$<TARGET_FILE:formats-subject>
    LIFETIMES=$<TARGET_FILE:formats-lifetimes>
    CC=${CMAKE_C_COMPILER} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/bench)
foreach(name check exports lifetimes manual page page_sums resident sampled top)
  nmt_add_python_test(formats-${name} test_${name} ENVIRONMENT ${environment})
endforeach()
