# What the folders that make nmt's libraries share.
if(WIN32)
  set(NMT_LIBC_PARTS ntdll advapi32)
else()
  set(NMT_LIBC_PARTS pthread dl) # libraries of their own before glibc 2.34, and empty since
endif()
# Ubuntu's compiler turns it on unasked. Its calls would keep the shim from loading under musl, and
# pass by the jumps that hide the tracker's string calls from ThreadSanitizer.
set(NMT_NO_FORTIFY -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=0)
set(NMT_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${NMT_GENERATED})

# nmt_rework_objects(TARGET SCRIPT OUTPUTS ... ARGUMENTS ... DEPENDS ...): the target runs a script of
# this folder, which writes the outputs to NMT_GENERATED.
function(nmt_rework_objects target script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "OUTPUTS;ARGUMENTS;DEPENDS")
  list(TRANSFORM arg_OUTPUTS PREPEND ${NMT_GENERATED}/)
  set(scripts ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_custom_command(
    OUTPUT ${arg_OUTPUTS}
    COMMAND ${CMAKE_COMMAND} -E env LD=${CMAKE_LINKER} OBJCOPY=${CMAKE_OBJCOPY}
            READELF=${CMAKE_READELF} sh ${scripts}/${script} ${arg_ARGUMENTS}
    DEPENDS ${scripts}/${script} ${scripts}/objects.sh ${arg_DEPENDS}
    WORKING_DIRECTORY ${NMT_GENERATED} COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${target} DEPENDS ${arg_OUTPUTS})
endfunction()

# nmt_version_symbols(TARGET [WITH_TRACKER] [WITH_HOOKS]): the library exports its visible names that
# begin with nmt_, with a version.
function(nmt_version_symbols target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "WITH_TRACKER;WITH_HOOKS" "" "")
  set(others "local: *;")
  if(arg_WITH_HOOKS) # they get no version, and so stand in for every version of their names
    set(others "")
  endif()
  set(script "NMT_${PROJECT_VERSION_MAJOR} { global: nmt_*; ${others} };\n")
  if(arg_WITH_TRACKER) # only the same release may use this entry
    string(APPEND script "NMT_PRIVATE_${PROJECT_VERSION} { global: nmt_private; };\n")
  endif()
  file(CONFIGURE OUTPUT ${NMT_GENERATED}/${target}.map CONTENT "${script}")
  target_link_options(${target} PRIVATE LINKER:--version-script=${NMT_GENERATED}/${target}.map)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${NMT_GENERATED}/${target}.map)
endfunction()

# nmt_export_tracker(TARGET [WITH_HOOKS]): for a shared library that is a copy of the tracker.
function(nmt_export_tracker target)
  nmt_version_symbols(${target} WITH_TRACKER ${ARGN})
  target_link_libraries(${target} PRIVATE nmt_entries)
  target_link_options(${target} PRIVATE ${NMT_LIBC_LINK_OPTIONS})
  target_link_options(${target} PRIVATE -Wl,@${NMT_GENERATED}/own_names.txt)
endfunction()

# nmt_list_exports(NAME HEADER...): writes NAME.def to NMT_GENERATED, with the functions that the
# headers declare NMT_API.
function(nmt_list_exports name)
  set(exports "")
  foreach(header ${ARGN})
    file(READ ${header} text)
    string(REGEX MATCHALL "\nNMT_API [^(;]*nmt_[a-z0-9_]+\\(" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*(nmt_[a-z0-9_]+)\\($" "\\1")
    list(APPEND exports ${declarations})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  endforeach()
  list(REMOVE_DUPLICATES exports)
  list(JOIN exports "\n" exports)
  file(CONFIGURE OUTPUT ${NMT_GENERATED}/${name}.def CONTENT "EXPORTS\n${exports}\n")
endfunction()
