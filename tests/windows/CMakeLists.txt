# What is particular to Windows. ./dev test-windows runs these.
if(NOT WIN32)
  return()
endif()
