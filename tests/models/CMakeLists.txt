# The models do not depend on how nmt is built, so the plain build alone checks them.
if(NOT NMT_SANITIZE AND NOT NMT_GENERIC_ARCH)
  file(GLOB models CONFIGURE_DEPENDS *.pml)
  foreach(model ${models})
    get_filename_component(name ${model} NAME_WE)
    add_test(NAME model_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${model})
    set_tests_properties(model_${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()
