# A build for musl, and the second build by which one for glibc gets musl's libraries too.
if(NMT_LIBC STREQUAL musl)
  if(NMT_TOOLS)
    message(FATAL_ERROR " nmt's tools need glibc: on musl, build the libraries with -DNMT_TOOLS=OFF")
  endif()
  # musl's dlopen() refuses initial-exec TLS, but its other models neither lock nor allocate.
  add_compile_definitions(NMT_TLS_MODEL="global-dynamic")
  add_compile_options($<$<C_COMPILER_ID:GNU>:-mtls-dialect=gnu2>)
  # Naming no libc, the libraries load wherever they are preloaded. musl-gcc asks for neither the
  # index nor the build ID. tools/preload/musl/redirect.c needs the older hash table.
  set(NMT_LIBC_PARTS gcc)
  set(NMT_LIBC_LINK_OPTIONS -nodefaultlibs LINKER:--eh-frame-hdr,--build-id,--hash-style=both)
  return()
endif()

find_program(NMT_MUSL_COMPILER musl-gcc)
if(NOT NMT_MUSL OR NOT NMT_MUSL_COMPILER OR NMT_SANITIZE OR WIN32 OR NOT NMT_ARCH STREQUAL x86_64)
  return()
endif()

# musl-gcc looks only at musl's headers. The kernel's and the others suit any libc.
find_path(NMT_KERNEL_HEADERS linux/seccomp.h REQUIRED)
find_path(NMT_KERNEL_CPU_HEADERS asm/unistd.h REQUIRED)
set(flags ${NMT_KERNEL_HEADERS} ${NMT_KERNEL_CPU_HEADERS} ${NMT_CK_HEADERS} ${NMT_DWARF_HEADERS})
list(REMOVE_DUPLICATES flags)
list(TRANSFORM flags PREPEND "-idirafter ")
list(JOIN flags " " flags)

include(ExternalProject)
set(NMT_MUSL_FOLDER ${NMT_LIBRARY_FOLDER}/nmt/musl)
set(options -DCMAKE_C_COMPILER=${NMT_MUSL_COMPILER} -DCMAKE_C_FLAGS=${flags} -DNMT_TOOLS=OFF
            -DNMT_INSTALL=OFF -DNMT_LIBRARY_FOLDER=${NMT_MUSL_FOLDER})
foreach(name CMAKE_BUILD_TYPE NMT_WERROR NMT_ASSERTIONS NMT_CK_HEADERS NMT_CK_ARCHIVE NMT_DWARF_HEADERS)
  list(APPEND options -D${name}=${${name}})
endforeach()
ExternalProject_Add(nmt-musl
  SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${PROJECT_BINARY_DIR}/musl CMAKE_ARGS ${options}
  BUILD_COMMAND ${CMAKE_COMMAND} --build . --target nmt nmt-static nmt-preload
  BUILD_ALWAYS ON INSTALL_COMMAND "")
