# One program for every system, which `compare` runs side by side. See ./dev bench-windows.
add_executable(system-pairs pairs.c)
set_target_properties(system-pairs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(system-pairs PRIVATE NMT_DLL) # as the installed package does
target_link_libraries(system-pairs PRIVATE nmt)
