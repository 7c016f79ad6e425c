# nmt_core is the tracker as objects. Each of its libraries, and the tests, are made from these.
file(GLOB sources CONFIGURE_DEPENDS */*.c */${NMT_OS}/*.c os/${NMT_OS}/${NMT_LIBC}/*.c
     ../arch/${NMT_ARCH}/*.c ../arch/${NMT_ARCH}/${NMT_OS}/*.c)
add_library(nmt_core OBJECT ${sources})
set_target_properties(nmt_core PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(nmt_core PUBLIC . include os/${NMT_OS}/${NMT_LIBC} .. ../arch/${NMT_ARCH}
                           PRIVATE ../arch/${NMT_ARCH}/${NMT_OS} ${NMT_CK_HEADERS})
if(NOT NMT_ARCH STREQUAL generic)
  file(GLOB walker CONFIGURE_DEPENDS ../arch/common/*.c ../arch/common/${NMT_OS}/*.c)
  target_sources(nmt_core PRIVATE ${walker})
  target_include_directories(nmt_core PUBLIC ../arch/common)
endif()
# Pairing stores into vectors costs the hot paths more moves than it saves.
target_compile_options(nmt_core PRIVATE -fno-tree-slp-vectorize)
# The canary lies in thread-local storage, which some hooks must do without.
target_compile_options(nmt_core PRIVATE -fno-stack-protector)
# cmake/make_archive.sh needs each thread-local variable to be reached by its own name.
target_compile_options(nmt_core PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-section-anchors>)
target_compile_options(nmt_core PRIVATE ${NMT_NO_FORTIFY})
# A project that adds this one without a build type still gets a fast tracker.
target_compile_options(nmt_core PUBLIC $<$<CONFIG:>:-O2>)
# Concurrency Kit goes in privately: one library fewer to load, and none shared with the host.
target_link_libraries(nmt_core PUBLIC ${NMT_CK_ARCHIVE} ${NMT_LIBC_PARTS})
if(WIN32)
  target_compile_options(nmt_core PUBLIC -fms-extensions)
else()
  # Lazy binding would take kilobytes of a hook's stack, and threads call back until they end.
  target_link_options(nmt_core PUBLIC LINKER:-z,now LINKER:-z,nodelete LINKER:--exclude-libs,libck.a)
  target_compile_options(nmt_core PRIVATE -fno-plt -fno-semantic-interposition)
  target_include_directories(nmt_core PRIVATE ${NMT_DWARF_HEADERS})
endif()

# An archive, so that the shim, which has its own of these, does not get them.
add_library(nmt_core_defaults STATIC api/library/without_hooks.c)
set_target_properties(nmt_core_defaults PROPERTIES C_VISIBILITY_PRESET hidden ARCHIVE_OUTPUT_DIRECTORY .)
target_include_directories(nmt_core_defaults PRIVATE $<TARGET_PROPERTY:nmt_core,INCLUDE_DIRECTORIES>)
target_link_libraries(nmt_core INTERFACE nmt_core_defaults)
