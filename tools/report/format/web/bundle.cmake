# cmake -DOUTPUT=FILE -P bundle.cmake makes the page's fixed part. Its content security policy names
# the one script and the one style sheet by their hashes, so nothing else can run.

# The policy wants base64, and CMake gives hexadecimal: three digits of that make two.
function(hash_source variable text)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  set(base64 "")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING ${hex}00 ${at} 3 triple)
    foreach(shift 6 0)
      math(EXPR index "(0x${triple} >> ${shift}) & 63")
      string(SUBSTRING ${digits} ${index} 1 digit)
      string(APPEND base64 ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${base64} 0 43 base64)
  set(${variable} "'sha256-${base64}='" PARENT_SCOPE)
endfunction()

# The scripts share one scope. Nothing runs until the document has loaded, so their order is free.
file(GLOB scripts ${CMAKE_CURRENT_LIST_DIR}/*.js)
set(script "\"use strict\";\n")
foreach(file IN LISTS scripts)
  file(READ ${file} text)
  string(APPEND script "${text}")
endforeach()
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.css style)
hash_source(script_hash "${script}")
hash_source(style_hash "${style}")
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "${page}")
