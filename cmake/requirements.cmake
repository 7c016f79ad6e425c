# Checks the platform and what the tracker needs, and says what is wrong in one line. CMake does not
# wrap a message that begins with a space.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)

if(NMT_ARCH STREQUAL generic)
  set(oldest_glibc 35) # before it, libgcc's unwinder takes the loader's lock
else()
  set(oldest_glibc 28)
endif()
check_c_source_compiles("
  #include <features.h>
  int main(void) { return sizeof(char[__GLIBC_PREREQ(2, ${oldest_glibc}) ? 1 : -1]); }
" NMT_HAS_GLIBC)
check_c_source_compiles([[
  #include <stdlib.h>
  #ifndef __DEFINED_wchar_t /* musl gives itself no name */
  #error
  #endif
  int main(void) { return 0; }
]] NMT_HAS_MUSL)
set(unsupported "")
if(WIN32)
  if(NOT NMT_ARCH STREQUAL x86_64 OR NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT MINGW)
    message(FATAL_ERROR " nmt for Windows is built for x86-64, by Clang with MinGW-w64's headers")
  endif()
  set(NMT_LIBC msvcrt)
elseif(NOT NMT_OS STREQUAL linux)
  set(unsupported ${CMAKE_SYSTEM_NAME})
elseif(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(unsupported "32-bit programs")
elseif(NMT_HAS_GLIBC)
  set(NMT_LIBC glibc)
elseif(NMT_HAS_MUSL AND NMT_ARCH STREQUAL x86_64)
  set(NMT_LIBC musl)
else()
  set(unsupported "this C library")
endif()
if(unsupported)
  unset(NMT_HAS_GLIBC CACHE)
  unset(NMT_HAS_MUSL CACHE)
  message(FATAL_ERROR " nmt does not support ${unsupported}: "
                      "it needs 64-bit Linux with glibc 2.${oldest_glibc} or later, or musl or Windows on x86-64")
endif()

set(missing "")
if((CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 11) OR
   (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_LESS 14))
  list(APPEND missing "GCC 11 or Clang 14, or later")
endif()

find_path(NMT_CK_HEADERS ck_epoch.h)
find_library(NMT_CK_ARCHIVE libck.a)
if(NOT NMT_CK_HEADERS OR NOT NMT_CK_ARCHIVE)
  list(APPEND missing "Concurrency Kit with libck.a (libck-dev)")
endif()

if(NOT NMT_ARCH STREQUAL generic AND NOT WIN32)
  find_path(NMT_DWARF_HEADERS dwarf.h)
  if(NOT NMT_DWARF_HEADERS)
    list(APPEND missing "dwarf.h (libdw-dev)")
  endif()
endif()

if(NOT WIN32 AND NOT (CMAKE_LINKER AND CMAKE_OBJCOPY AND CMAKE_READELF))
  list(APPEND missing "ld, objcopy and readelf (binutils)")
endif()

if(missing)
  list(JOIN missing "; " missing)
  message(FATAL_ERROR " nmt needs ${missing}")
endif()
