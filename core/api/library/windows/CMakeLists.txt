# nmt.dll and libnmt.a: both are the objects of nmt_core.
set(sources ../without_hooks.c $<TARGET_OBJECTS:nmt_core>)
include_directories($<TARGET_PROPERTY:nmt_core,INTERFACE_INCLUDE_DIRECTORIES>)

# The exports are listed apart from the code, so that the archive makes no program export them.
file(GLOB headers ${PROJECT_SOURCE_DIR}/core/include/nmt/*.h)
list(FILTER headers EXCLUDE REGEX "/(disabled.*|snapshot)\\.h$")
nmt_list_exports(nmt ${headers} ../../private.h)

add_library(nmt SHARED ${sources} ${NMT_GENERATED}/nmt.def)
add_library(nmt::nmt ALIAS nmt)
set_target_properties(nmt PROPERTIES PREFIX "")
target_compile_definitions(nmt INTERFACE $<INSTALL_INTERFACE:NMT_DLL>)
target_link_libraries(nmt PRIVATE ${NMT_CK_ARCHIVE} ${NMT_LIBC_PARTS})

add_custom_command(OUTPUT ck_epoch.o COMMAND ${CMAKE_AR} x ${NMT_CK_ARCHIVE} ck_epoch.o
                   DEPENDS ${NMT_CK_ARCHIVE})
add_library(nmt-static STATIC ${sources} ck_epoch.o)
add_library(nmt::static ALIAS nmt-static)
set_target_properties(nmt-static PROPERTIES OUTPUT_NAME nmt)
target_link_libraries(nmt-static INTERFACE ${NMT_LIBC_PARTS})

foreach(library nmt nmt-static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
endforeach()
