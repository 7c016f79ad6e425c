# libnmt-hooks.so is the shim without a tracker of its own: it counts in that of libnmt.so, which
# loads it in nmt_track_process().
list(FILTER sources EXCLUDE REGEX "/(control|tracker)\\.c$")
add_library(nmt-hooks MODULE ${sources} switch.c)
set_source_files_properties(../syscalls.c PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(nmt-hooks PRIVATE nmt)
target_compile_definitions(nmt-hooks PRIVATE NMT_INNER_VISIBILITY="default")
target_include_directories(nmt-hooks PRIVATE $<TARGET_PROPERTY:nmt_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(nmt-hooks PRIVATE $<TARGET_PROPERTY:nmt-preload,COMPILE_OPTIONS>)
target_link_options(nmt-hooks PRIVATE $<TARGET_PROPERTY:nmt-preload,LINK_OPTIONS> LINKER:-z,defs)
set_target_properties(nmt-hooks PROPERTIES C_VISIBILITY_PRESET hidden)
