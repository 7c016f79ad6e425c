# libnmt.a: the tracker as one object whose inner names are local, behind the jumps in forward.c.
if(NMT_SANITIZE) # instrumented code makes no tail calls
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/static)
add_custom_command(
  OUTPUT ${folder}/tracker.o ${folder}/api_list.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${folder}/merged.o $<TARGET_OBJECTS:nmt_core>
          $<TARGET_FILE:nmt_core_defaults> ${CK_ARCHIVE}
  COMMAND ${CMAKE_COMMAND} -DREADELF=${CMAKE_READELF} -DOBJCOPY=${CMAKE_OBJCOPY} -DFOLDER=${folder}
          -DSHARED_LIBRARY=$<TARGET_FILE:nmt> -P ${CMAKE_CURRENT_LIST_DIR}/rename_api.cmake
  DEPENDS nmt nmt_core nmt_core_defaults $<TARGET_OBJECTS:nmt_core> ${CMAKE_CURRENT_LIST_DIR}/rename_api.cmake
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(nmt-static STATIC ${CMAKE_CURRENT_LIST_DIR}/forward.c ${folder}/tracker.o
            ${folder}/api_list.h)
add_library(nmt::static ALIAS nmt-static)
set_target_properties(nmt-static PROPERTIES OUTPUT_NAME nmt)
target_include_directories(nmt-static PRIVATE core ${folder}
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
# A static link leaves the index of the unwind tables out unless it is asked for.
target_link_options(nmt-static INTERFACE LINKER:--eh-frame-hdr)
target_compile_options(nmt-static PRIVATE -O2 -foptimize-sibling-calls -fno-plt)
