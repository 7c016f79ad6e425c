# A .deb for each component of install.cmake, so that each depends only on what its own files need.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The nmt project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)

set(CPACK_DEBIAN_LIBNMT_PACKAGE_NAME libnmt)
set(CPACK_DEBIAN_LIBNMT_DESCRIPTION "The tracker's libraries, the shim and the headers")
set(CPACK_DEBIAN_LIBNMT-REPORT_PACKAGE_NAME libnmt-report)
set(CPACK_DEBIAN_LIBNMT-REPORT_DESCRIPTION "${report_description}")
set(CPACK_DEBIAN_NMT_PACKAGE_NAME nmt)
set(CPACK_DEBIAN_NMT_DESCRIPTION "The nmt command and the manual")
set(CPACK_DEBIAN_NMT_PACKAGE_RECOMMENDS "libdebuginfod1t64 | libdebuginfod1") # loaded on demand

foreach(component LIBNMT-REPORT NMT)
  set(CPACK_DEBIAN_${component}_PACKAGE_DEPENDS "libnmt (= ${PROJECT_VERSION})")
endforeach()
# The first release's package, nmt, holds all three.
foreach(component LIBNMT LIBNMT-REPORT)
  set(CPACK_DEBIAN_${component}_PACKAGE_REPLACES "nmt (<< ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_${component}_PACKAGE_BREAKS "nmt (<< ${PROJECT_VERSION})")
endforeach()
include(CPack)
