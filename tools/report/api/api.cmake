# libnmt-report: the calls of <nmt/snapshot.h>.
add_library(nmt-report SHARED api/snapshots.c api/walk.c)
add_library(nmt::report ALIAS nmt-report)
set_target_properties(nmt-report PROPERTIES C_VISIBILITY_PRESET hidden VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(nmt-report PUBLIC nmt PRIVATE nmt-report-static)
