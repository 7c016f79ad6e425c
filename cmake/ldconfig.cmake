# The last step of `cmake --install`. The loader finds a library in a folder such as /usr/local/lib
# only through its cache.
if(NOT "$ENV{DESTDIR}" STREQUAL "") # a package is being made
  return()
endif()

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
cmake_path(APPEND prefix lib OUTPUT_VARIABLE libraries)
file(REAL_PATH "${libraries}" real_libraries)

execute_process(COMMAND /sbin/ldconfig -N -X -v OUTPUT_VARIABLE listing ERROR_QUIET)
string(REGEX MATCHALL "\n/[^:\n]*" folders "\n${listing}")
foreach(folder ${folders})
  string(STRIP "${folder}" folder)
  file(REAL_PATH "${folder}" folder)
  if(folder STREQUAL real_libraries)
    message(STATUS "Running ldconfig")
    execute_process(COMMAND /sbin/ldconfig -X)
    return()
  endif()
endforeach()
message(STATUS "To use the libraries by name: "
        "export LD_LIBRARY_PATH=${libraries} PKG_CONFIG_PATH=${libraries}/pkgconfig")
