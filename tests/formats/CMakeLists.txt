add_library(formats-builder STATIC builder.c)
target_link_libraries(formats-builder PUBLIC nmt-report-static)
nmt_add_test(formats-text text_test.c LIBRARIES formats-builder)

add_executable(make-recording make_recording.c)
target_link_libraries(make-recording PRIVATE formats-builder)
