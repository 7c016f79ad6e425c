# region-player holds the tracker with its own build of core/region, in which every function call
# is a place where a thread can be paused.
file(GLOB pausable CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/region/*.c
     ${PROJECT_SOURCE_DIR}/core/api/regions.c)
list(TRANSFORM pausable REPLACE .*/context.c$ audit.c)
set(harness model.c player.c subject.c trace.c)
set_source_files_properties(${pausable} PROPERTIES COMPILE_OPTIONS -finstrument-functions)
set_source_files_properties(${harness} PROPERTIES
                            COMPILE_OPTIONS $<$<BOOL:${NMT_FUZZ}>:-fno-sanitize=fuzzer-no-link>)

# From an archive, the linker takes only what the player does not define.
add_library(region-tracker STATIC ${PROJECT_SOURCE_DIR}/core/api/library/without_hooks.c)
target_link_libraries(region-tracker PUBLIC nmt_core)

find_package(Threads REQUIRED)
add_library(region-player OBJECT ${pausable} ${harness})
target_include_directories(region-player PUBLIC .. PRIVATE ${NMT_CK_HEADERS})
target_link_libraries(region-player PUBLIC region-tracker Threads::Threads)

add_executable(region-trace main.c)
target_link_libraries(region-trace PRIVATE region-player)
set_target_properties(region-trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
