# nmt_core is the tracker as objects: libnmt and the shim each hold all of it.
pkg_check_modules(CK REQUIRED ck)
find_library(CK_ARCHIVE libck.a HINTS ${CK_LIBRARY_DIRS} REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c backend/*.c code/*.c ledger/*.c region/*.c os/${NMT_OS}/*.c
     ../arch/${NMT_ARCH}/*.c)
add_library(nmt_core OBJECT ${sources})
set_target_properties(nmt_core PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(nmt_core PUBLIC . include .. ../arch/${NMT_ARCH} PRIVATE ${CK_INCLUDE_DIRS})
target_compile_options(nmt_core PRIVATE -fno-plt -fno-semantic-interposition)
# A project that adds this one without a build type still gets a fast tracker.
target_compile_options(nmt_core PUBLIC $<$<CONFIG:>:-O2>)
# Concurrency Kit goes in privately: one library fewer to load, and none shared with the host.
target_link_libraries(nmt_core PUBLIC ${CK_ARCHIVE})
# Lazy binding would take kilobytes of a hook's stack, and threads call back until they end.
target_link_options(nmt_core PUBLIC LINKER:-z,now LINKER:-z,nodelete LINKER:--exclude-libs,libck.a)

add_library(nmt SHARED)
add_library(nmt::nmt ALIAS nmt)
target_link_libraries(nmt PRIVATE nmt_core)
target_include_directories(nmt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(nmt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
