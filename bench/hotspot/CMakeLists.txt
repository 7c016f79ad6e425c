# The same benchmarks inside a real JVM. Without a JDK, bench/run names HotSpot as missing.
find_package(Java COMPONENTS Development)
if(Java_FOUND)
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
  cmake_path(GET javac PARENT_PATH jdk_programs)
  find_path(JNI_HEADERS jni.h HINTS ${jdk_programs}/../include)
endif()
if(NOT JNI_HEADERS)
  return()
endif()

include(UseJava)
add_jar(bench_hotspot_jar HotSpot.java WhiteBox.java OUTPUT_NAME hotspot)

add_library(bench_hotspot MODULE hotspot.cc ../support/window.cc)
set_target_properties(bench_hotspot PROPERTIES OUTPUT_NAME hotspot
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(bench_hotspot SYSTEM PRIVATE ${JNI_HEADERS} ${JNI_HEADERS}/${NMT_OS})
target_include_directories(bench_hotspot PRIVATE ..)
target_link_libraries(bench_hotspot PRIVATE benchmark::benchmark)
# HotSpot finds its four frames by frame pointer. A broken chain costs it a signal on every call.
target_compile_options(bench_hotspot PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls)
