# nmt_core is the tracker as objects, for the shim, libnmt.a and the tests.
pkg_check_modules(CK REQUIRED ck)
find_library(CK_ARCHIVE libck.a HINTS ${CK_LIBRARY_DIRS} REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.c */${NMT_OS}/*.c ../arch/${NMT_ARCH}/*.c)
if(NOT NMT_ARCH STREQUAL generic)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/arch/common/eh_frame.c)
endif()
add_library(nmt_core OBJECT ${sources})
set_target_properties(nmt_core PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(nmt_core PUBLIC . include .. ../arch/${NMT_ARCH}
                           PRIVATE ../arch/${NMT_ARCH}/${NMT_OS} ${CK_INCLUDE_DIRS})
# Pairing stores into vectors costs the hot paths more moves than it saves.
target_compile_options(nmt_core PRIVATE -fno-plt -fno-semantic-interposition -fno-tree-slp-vectorize)
# The canary lies in thread-local storage, which some hooks must do without.
target_compile_options(nmt_core PRIVATE -fno-stack-protector)
# A project that adds this one without a build type still gets a fast tracker.
target_compile_options(nmt_core PUBLIC $<$<CONFIG:>:-O2>)
# Concurrency Kit goes in privately: one library fewer to load, and none shared with the host.
target_link_libraries(nmt_core PUBLIC ${CK_ARCHIVE})
# Lazy binding would take kilobytes of a hook's stack, and threads call back until they end.
target_link_options(nmt_core PUBLIC LINKER:-z,now LINKER:-z,nodelete LINKER:--exclude-libs,libck.a)

# An archive, so that the shim, which has its own of these, does not get them.
add_library(nmt_core_defaults STATIC api/library/static.c)
set_target_properties(nmt_core_defaults PROPERTIES C_VISIBILITY_PRESET hidden ARCHIVE_OUTPUT_DIRECTORY .)
target_include_directories(nmt_core_defaults PRIVATE $<TARGET_PROPERTY:nmt_core,INCLUDE_DIRECTORIES>)
target_link_libraries(nmt_core INTERFACE nmt_core_defaults)

# libnmt.so is compiled apart, with protected visibility, so that libnmt-hooks.so can reach inside.
add_library(nmt SHARED ${sources} api/library/${NMT_OS}/shared.c)
add_library(nmt::nmt ALIAS nmt)
foreach(property INCLUDE_DIRECTORIES COMPILE_OPTIONS LINK_OPTIONS LINK_LIBRARIES)
  get_target_property(value nmt_core ${property})
  set_target_properties(nmt PROPERTIES ${property} "${value}")
endforeach()
target_compile_definitions(nmt PRIVATE NMT_INNER_VISIBILITY="protected")
set_target_properties(nmt PROPERTIES C_VISIBILITY_PRESET protected)
# Otherwise gcc reaches protected data through the GOT, in case an executable has copied it.
include(CheckCCompilerFlag)
include(CheckLinkerFlag)
check_c_compiler_flag(-mno-direct-extern-access NMT_CAN_BIND_PROTECTED_DATA)
check_linker_flag(C LINKER:--fatal-warnings,-z,noindirect-extern-access NMT_CAN_DROP_ITS_NOTE)
if(NMT_CAN_BIND_PROTECTED_DATA AND NMT_CAN_DROP_ITS_NOTE)
  target_compile_options(nmt PRIVATE -mno-direct-extern-access)
  target_link_options(nmt PRIVATE LINKER:-z,noindirect-extern-access)
endif()
target_include_directories(nmt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(nmt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
