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
