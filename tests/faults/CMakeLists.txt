# Sanitizer builds have no shim.
if(NOT TARGET nmt-preload OR NOT TARGET nmt-cli)
  return()
endif()
include(../cases/case.cmake)

add_custom_target(faults-programs)
if(NMT_LIBC STREQUAL glibc) # musl has no makecontext()
  set(fibers fibers)
endif()
foreach(name blank_tls ${fibers} forks holes launcher life loader locker sandbox server stacks)
  add_executable(faults-${name} programs/${name}.c)
  nmt_case_options(faults-${name})
  set_target_properties(faults-${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(faults-${name} PRIVATE Threads::Threads)
  add_dependencies(faults-programs faults-${name})
endforeach()
# Stack canaries and lazy binding both need TLS.
target_compile_options(faults-blank_tls PRIVATE -fno-stack-protector)
target_link_options(faults-blank_tls PRIVATE LINKER:-z,now)

# The tests build these, each in several ways. Here they get the warnings and clang-tidy.
add_library(faults-variants OBJECT programs/hello.c programs/linked.c programs/linked_plugin.c
            programs/plugin.c programs/through_libc.c programs/sanitized.c programs/sanitizer_options.c)
nmt_case_options(faults-variants)
target_include_directories(faults-variants PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_compile_definitions(faults-variants PRIVATE OPTIONS="")

set(environment
    NMT=$<TARGET_FILE:nmt-cli> NMT_PRELOAD=$<TARGET_FILE:nmt-preload> CC=${CMAKE_C_COMPILER}
    NMT_TEST_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/hosts)

# Each method is an entry of its own, so that they run side by side.
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
foreach(script ${scripts})
  cmake_path(GET script STEM module)
  string(REGEX REPLACE "^test_" "" topic ${module})
  file(STRINGS ${script} methods REGEX "^    def test_")
  list(TRANSFORM methods REPLACE "^    def test_([a-z0-9_]+).*" "\\1")
  foreach(method ${methods})
    nmt_add_python_test(faults-${topic}.${method} ${module} ARGUMENTS -k *.test_${method}
                        ENVIRONMENT ${environment})
  endforeach()
endforeach()
