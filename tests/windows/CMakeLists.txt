# What is particular to Windows. ./dev test-windows runs these.
if(NOT WIN32)
  return()
endif()
enable_language(ASM)

nmt_add_test(windows-threads threads.c LIBRARIES nmt_core)
nmt_add_test(windows-ledger ledger.c LIBRARIES nmt_core)
set_property(TARGET test-windows-ledger PROPERTY CROSSCOMPILING_EMULATOR
             ${CMAKE_CURRENT_SOURCE_DIR}/with_small_disk ${CMAKE_CROSSCOMPILING_EMULATOR})

nmt_add_test(windows-stacks stacks.c prologues.S LIBRARIES nmt)
target_include_directories(test-windows-stacks PRIVATE ${PROJECT_SOURCE_DIR}/core)
target_compile_options(test-windows-stacks PRIVATE -fms-extensions)
foreach(bytes 16 96)
  add_library(plugin-${bytes} SHARED plugin.c)
  set_target_properties(plugin-${bytes} PROPERTIES PREFIX "")
  target_compile_definitions(plugin-${bytes} PRIVATE FRAME_BYTES=${bytes})
  target_link_options(plugin-${bytes} PRIVATE LINKER:--image-base=0x300000000,--disable-dynamicbase)
  add_dependencies(test-windows-stacks plugin-${bytes})
endforeach()

add_library(holder SHARED holder.c)
set_target_properties(holder PROPERTIES PREFIX "")
target_include_directories(holder PRIVATE ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(holder PRIVATE nmt::static)
nmt_add_test(windows-loading loading.c)
target_include_directories(test-windows-loading PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
add_dependencies(test-windows-loading holder plugin-16 plugin-96)

add_library(last-words SHARED last_words.c)
target_link_libraries(last-words PUBLIC nmt)
nmt_add_test(windows-shutdown shutdown.c LIBRARIES last-words)

# nmt.exe, on one program with each kind of debug information.
set(flags_pdb -gcodeview)
set(flags_dwarf4 -gdwarf-4)
foreach(kind pdb dwarf4)
  add_executable(subject-${kind} subject.c)
  target_compile_options(subject-${kind} PRIVATE -O2 -g ${flags_${kind}})
  target_link_options(subject-${kind} PRIVATE -municode)
  target_link_libraries(subject-${kind} PRIVATE nmt-report)
endforeach()
# With a bare name in the program, the PDB is found only where nmt looks.
target_link_options(subject-pdb PRIVATE -s LINKER:--pdb=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/subject-pdb.pdb
                    LINKER:-Xlink=-pdbaltpath:subject-pdb.pdb)
# GCC makes the DWARF 5, since the line tables of Clang 14's are broken on Windows.
find_program(MINGW_GCC ${CMAKE_C_COMPILER_TARGET}-gcc REQUIRED)
set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/subject-dwarf5.exe)
add_custom_command(OUTPUT ${program} DEPENDS subject.c nmt nmt-report VERBATIM
  COMMAND ${MINGW_GCC} -O2 -gdwarf-5 -municode -I${PROJECT_SOURCE_DIR}/core/include -o ${program}
          ${CMAKE_CURRENT_SOURCE_DIR}/subject.c $<TARGET_LINKER_FILE:nmt-report> $<TARGET_LINKER_FILE:nmt>)
add_custom_target(subject-dwarf5 ALL DEPENDS ${program})
nmt_add_python_test(windows-command test_command ENVIRONMENT WINE=${CMAKE_CROSSCOMPILING_EMULATOR})
