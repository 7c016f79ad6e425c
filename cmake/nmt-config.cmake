include(${CMAKE_CURRENT_LIST_DIR}/nmt-targets.cmake)
# A package of its own has nmt::report.
include(${CMAKE_CURRENT_LIST_DIR}/nmt-report-targets.cmake OPTIONAL)
