# nmt-report-static holds all of the reading and rendering, for the CLI, the tests and the fuzzers.
# binutils' demangler comes only as an archive.
find_library(NMT_IBERTY_ARCHIVE libiberty.a REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c ledger/*.c symbols/*.c recording/*.c tree/*.c format/*.c
     ${NMT_OS}/*.c */${NMT_OS}/*.c)
# The tracker's code for folders and programs, which the command needs too.
file(GLOB shared_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/os/*.c
     ${PROJECT_SOURCE_DIR}/core/os/${NMT_OS}/*.c ${PROJECT_SOURCE_DIR}/core/os/${NMT_OS}/${NMT_LIBC}/*.c
     ${PROJECT_SOURCE_DIR}/core/ledger/${NMT_OS}/*.c ${PROJECT_SOURCE_DIR}/core/ledger/names.c
     ${PROJECT_SOURCE_DIR}/core/ledger/worth.c)
add_library(nmt-report-static STATIC ${sources} ${shared_sources})
set_target_properties(nmt-report-static PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(nmt-report-static PUBLIC ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/core
                           ${PROJECT_SOURCE_DIR}/core/include ${PROJECT_SOURCE_DIR}/arch
                           ${PROJECT_SOURCE_DIR}/core/os/${NMT_OS}/${NMT_LIBC})
# Figures come from untrusted files, so arithmetic on them must be defined for every value.
target_compile_options(nmt-report-static PUBLIC -fwrapv)
if(NMT_ASSERTIONS AND NOT NMT_SANITIZE) # as Ubuntu's compiler does unasked
  target_compile_options(nmt-report-static PUBLIC -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
endif()
target_link_libraries(nmt-report-static PUBLIC ${NMT_IBERTY_ARCHIVE} m ${NMT_LIBC_PARTS})

include(api/api.cmake)
include(format/format.cmake)
include(${NMT_OS}/libraries.cmake)
