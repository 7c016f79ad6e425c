# libnmt-hooks.so is the shim without a tracker of its own: it counts in that of libnmt.so, which
# loads it in nmt_track_process().
list(FILTER sources EXCLUDE REGEX "/(control|tracker)\\.c$")
add_library(nmt_hooks OBJECT ${sources} switch.c)
set_source_files_properties(../syscalls.c PROPERTIES COMPILE_OPTIONS -O2)
target_compile_definitions(nmt_hooks PRIVATE NMT_INNER_VISIBILITY="default")
target_include_directories(nmt_hooks PRIVATE $<TARGET_PROPERTY:nmt_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(nmt_hooks PRIVATE $<TARGET_PROPERTY:nmt-preload,COMPILE_OPTIONS>)
set_target_properties(nmt_hooks PROPERTIES C_VISIBILITY_PRESET hidden)

nmt_rework_objects(nmt_hooks_object make_hooks.sh
  OUTPUTS hooks.o inner_list.h
  ARGUMENTS $<TARGET_OBJECTS:nmt_hooks>
  DEPENDS nmt_hooks nmt_tracker_object $<TARGET_OBJECTS:nmt_hooks> ${NMT_GENERATED}/entries.txt)

add_library(nmt-hooks MODULE ${NMT_GENERATED}/hooks.o)
set_target_properties(nmt-hooks PROPERTIES LINKER_LANGUAGE C)
# By its file, since the target would bring a dependency on this one. libnmt.so is loaded already,
# so it needs no search path.
target_link_libraries(nmt-hooks PRIVATE $<TARGET_LINKER_FILE:nmt> ${NMT_LIBC_PARTS})
set_target_properties(nmt-hooks PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(nmt-hooks nmt nmt_hooks_object)
target_link_options(nmt-hooks PRIVATE ${hook_link_options} LINKER:-z,defs LINKER:-init,nmt_hooks_arrive
                    $<TARGET_PROPERTY:nmt_core,INTERFACE_LINK_OPTIONS>)
