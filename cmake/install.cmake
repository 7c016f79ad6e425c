# What `cmake --install` and CPack deliver. The layout is the build tree's, bin/ beside lib/, since
# that is where nmt looks for the shim. Every installed file is relocatable.
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/static_library.cmake)

function(nmt_install_library target export_name)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name})
    install(TARGETS ${target} EXPORT nmt LIBRARY DESTINATION lib ARCHIVE DESTINATION lib
            INCLUDES DESTINATION include)
  endif()
endfunction()

function(nmt_install_pkg_config name description requires)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

nmt_install_library(nmt nmt)
nmt_install_library(nmt-static static)
nmt_install_library(nmt-preload preload)
nmt_install_library(nmt-report report)
install(DIRECTORY core/include/nmt DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/nmt RENAME copyright)
nmt_install_pkg_config(nmt "${PROJECT_DESCRIPTION}" "")

if(NMT_TOOLS)
  set_target_properties(nmt-report PROPERTIES INSTALL_RPATH $ORIGIN)
  nmt_install_pkg_config(nmt-report "Snapshots, diffs and reports from inside a process" nmt)
  install(TARGETS nmt-cli DESTINATION bin)
  install(FILES docs/nmt.1 DESTINATION share/man/man1 OPTIONAL)
  install(DIRECTORY docs/ DESTINATION share/doc/nmt OPTIONAL PATTERN nmt.1 EXCLUDE)
endif()

install(EXPORT nmt NAMESPACE nmt:: FILE nmt-config.cmake DESTINATION lib/cmake/nmt)
write_basic_package_version_file(nmt-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/nmt-config-version.cmake DESTINATION lib/cmake/nmt)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The nmt project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
