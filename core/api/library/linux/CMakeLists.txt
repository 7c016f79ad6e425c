# libnmt.so and libnmt.a: the objects of nmt_core, merged, and the files of this folder.
set(CMAKE_C_VISIBILITY_PRESET hidden)
include_directories($<TARGET_PROPERTY:nmt_core,INTERFACE_INCLUDE_DIRECTORIES> ${NMT_GENERATED})
# The jumps must be tail calls in every kind of build.
add_compile_options(-O2 -foptimize-sibling-calls -fno-plt -fno-sanitize=all -fno-stack-protector)

# See string_calls.c. A tracker that is itself instrumented is to be checked in these calls too.
if(NMT_SANITIZE)
  set(string_functions none)
else()
  set(string_functions "(__)?(mem|rawmem|str|stp|wcs|wmem|bcmp|bcopy|bzero|explicit_bzero).*")
endif()
nmt_rework_objects(nmt_tracker_object make_tracker.sh
  OUTPUTS tracker.o entries.txt entry_list.h own_names.txt string_list.h
  ARGUMENTS ${string_functions} $<TARGET_FILE:nmt_core_defaults> $<TARGET_OBJECTS:nmt_core>
            ${NMT_CK_ARCHIVE}
  DEPENDS nmt_core nmt_core_defaults $<TARGET_OBJECTS:nmt_core>)

add_library(nmt_entries OBJECT entries.c)
add_library(nmt_linked OBJECT keeper.c)
if(NOT NMT_SANITIZE)
  target_sources(nmt_linked PRIVATE string_calls.c)
endif()
add_dependencies(nmt_entries nmt_tracker_object)
add_dependencies(nmt_linked nmt_tracker_object)

add_library(nmt SHARED shared.c ${NMT_GENERATED}/tracker.o)
add_library(nmt::nmt ALIAS nmt)
set_target_properties(nmt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(nmt INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
target_link_libraries(nmt PRIVATE nmt_linked ${NMT_LIBC_PARTS})
target_link_options(nmt PRIVATE $<TARGET_PROPERTY:nmt_core,INTERFACE_LINK_OPTIONS>)
nmt_export_tracker(nmt)
if(TARGET nmt-hooks)
  target_sources(nmt PRIVATE with_hooks.c link_hooks.c)
  add_dependencies(nmt nmt_hooks_object)
  # The hooks link libnmt.so, so it is what links libnmt.so that depends on them.
  add_library(nmt_needs_hooks INTERFACE)
  add_dependencies(nmt_needs_hooks nmt-hooks)
  target_link_libraries(nmt INTERFACE $<BUILD_INTERFACE:nmt_needs_hooks>)
else()
  target_sources(nmt PRIVATE ../without_hooks.c)
endif()

if(NMT_SANITIZE) # what links the archive would need the sanitizer too
  return()
endif()
add_library(nmt_jumps OBJECT archive.c)
add_dependencies(nmt_jumps nmt_tracker_object)
set(objects $<TARGET_OBJECTS:nmt_jumps> $<TARGET_OBJECTS:nmt_entries> $<TARGET_OBJECTS:nmt_linked>)
nmt_rework_objects(nmt_archive_object make_archive.sh
  OUTPUTS archive.o
  ARGUMENTS ${PROJECT_VERSION} $<TARGET_FILE:nmt_core_defaults> ${objects}
  DEPENDS nmt_jumps nmt_entries nmt_linked ${objects} ${NMT_GENERATED}/tracker.o)

add_library(nmt-static STATIC ${NMT_GENERATED}/archive.o)
add_library(nmt::static ALIAS nmt-static)
add_dependencies(nmt-static nmt_archive_object)
set_target_properties(nmt-static PROPERTIES OUTPUT_NAME nmt LINKER_LANGUAGE C)
target_include_directories(nmt-static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
target_link_libraries(nmt-static INTERFACE ${NMT_LIBC_PARTS})
# A static link leaves the index of the unwind tables out unless it is asked for.
target_link_options(nmt-static INTERFACE LINKER:--eh-frame-hdr)
