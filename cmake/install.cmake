# What `cmake --install` and CPack deliver. The layout is the build tree's, bin/ beside lib/, since
# that is where nmt looks for the shim. Every installed file is relocatable. Each component is a .deb
# of that name.
include(CMakePackageConfigHelpers)

function(nmt_install_library target export_name export_set)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name})
    install(TARGETS ${target} EXPORT ${export_set} LIBRARY DESTINATION lib ARCHIVE DESTINATION lib
            RUNTIME DESTINATION bin INCLUDES DESTINATION include)
  endif()
endfunction()

function(nmt_install_descriptions name description requires)
  list(TRANSFORM NMT_LIBC_PARTS PREPEND -l OUTPUT_VARIABLE parts)
  list(JOIN parts " " parts)
  if(NOT WIN32)
    set(link_options -Wl,--eh-frame-hdr)
  endif()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
  install(EXPORT ${name}-targets NAMESPACE nmt:: DESTINATION lib/cmake/nmt)
endfunction()

# What is installed from here on belongs to the component.
macro(nmt_begin_component name)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${name})
  install(FILES LICENSE DESTINATION share/doc/${name} RENAME copyright)
endmacro()

nmt_begin_component(libnmt)
nmt_install_library(nmt nmt nmt-targets)
nmt_install_library(nmt-static static nmt-targets)
nmt_install_library(nmt-preload preload nmt-targets)
if(TARGET nmt-hooks)
  install(TARGETS nmt-hooks DESTINATION lib)
endif()
if(WIN32) # lld writes import libraries in Microsoft's format, so only the name differs
  install(FILES $<TARGET_LINKER_FILE:nmt> DESTINATION lib RENAME nmt.lib)
endif()
install(DIRECTORY core/include/nmt DESTINATION include)
nmt_install_descriptions(nmt "${PROJECT_DESCRIPTION}" "")
write_basic_package_version_file(nmt-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/nmt-config.cmake ${PROJECT_BINARY_DIR}/nmt-config-version.cmake
        DESTINATION lib/cmake/nmt)

set(report_description "Snapshots, diffs and reports from inside a process")
if(NMT_TOOLS)
  nmt_begin_component(libnmt-report)
  set_target_properties(nmt-report PROPERTIES INSTALL_RPATH $ORIGIN)
  nmt_install_library(nmt-report report nmt-report-targets)
  if(WIN32)
    install(FILES $<TARGET_LINKER_FILE:nmt-report> DESTINATION lib RENAME nmt-report.lib)
  endif()
  nmt_install_descriptions(nmt-report "${report_description}" nmt)

  nmt_begin_component(nmt)
  install(TARGETS nmt-cli DESTINATION bin)
  if(TARGET nmt-http)
    install(TARGETS nmt-http DESTINATION lib/nmt)
  endif()
  install(FILES docs/nmt.1 DESTINATION share/man/man1 OPTIONAL)
  install(DIRECTORY docs/ DESTINATION share/doc/nmt OPTIONAL PATTERN nmt.1 EXCLUDE)
endif()

if(TARGET nmt-musl) # with the command, if there is one, which picks their shim
  install(DIRECTORY ${NMT_MUSL_FOLDER} DESTINATION lib/nmt)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT WIN32)
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/ldconfig.cmake ALL_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/packages.cmake)
endif()
