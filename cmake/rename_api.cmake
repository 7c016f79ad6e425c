# Turns FOLDER/merged.o into tracker.o, in which each name that SHARED_LIBRARY exports ends in _own,
# and lists those names in api_list.h for forward.c.
execute_process(COMMAND ${READELF} --wide --dyn-syms ${SHARED_LIBRARY} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "DEFAULT +[0-9]+ nmt_[a-z0-9_]+" names "${symbols}")
list(TRANSFORM names REPLACE ".* " "")

set(options --keep-global-symbol=nmt_dynamic_of --keep-global-symbol=nmt_dynamic_address)
set(list "")
foreach(name ${names})
  list(APPEND options --redefine-sym=${name}=${name}_own --keep-global-symbol=${name}_own)
  string(APPEND list "FORWARD(${name})\n")
endforeach()
execute_process(COMMAND ${OBJCOPY} ${options} ${FOLDER}/merged.o ${FOLDER}/tracker.o
                COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${FOLDER}/api_list.h "${list}")
