# Checks what the tracker needs, and names all that is missing in one line.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)
set(missing "")

check_c_source_compiles([[
  #include <features.h>
  _Static_assert(__GLIBC_PREREQ(2, 35) && sizeof(void *) == 8, "");
  int main(void) { return 0; }
]] NMT_HAS_GLIBC)
if(NOT NMT_OS STREQUAL linux OR NOT NMT_HAS_GLIBC)
  unset(NMT_HAS_GLIBC CACHE)
  list(APPEND missing "64-bit Linux with glibc 2.35 or later")
endif()

find_path(NMT_CK_HEADERS ck_epoch.h)
find_library(NMT_CK_ARCHIVE libck.a)
if(NOT NMT_CK_HEADERS OR NOT NMT_CK_ARCHIVE)
  list(APPEND missing "Concurrency Kit with libck.a (libck-dev)")
endif()

if(NOT NMT_ARCH STREQUAL generic)
  find_path(NMT_DWARF_HEADERS dwarf.h)
  if(NOT NMT_DWARF_HEADERS)
    list(APPEND missing "dwarf.h (libdw-dev)")
  endif()
endif()

if(NOT CMAKE_LINKER OR NOT CMAKE_OBJCOPY OR NOT CMAKE_READELF)
  list(APPEND missing "ld, objcopy and readelf (binutils)")
endif()

if(missing)
  list(JOIN missing "; " missing)
  message(FATAL_ERROR " nmt needs ${missing}") # CMake does not wrap a line that is indented
endif()
