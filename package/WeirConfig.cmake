# What find_package(Weir) gives: Weir::tensorflow, and Weir::tensorflow_static.
# Paths follow this file, so the prefix can be moved.
if(TARGET Weir::tensorflow)
  return()
endif()
get_filename_component(_weir_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(Weir::tensorflow SHARED IMPORTED)
set_target_properties(Weir::tensorflow PROPERTIES
  IMPORTED_LOCATION "${_weir_prefix}/lib/libtensorflow.so.2"
  IMPORTED_SONAME libtensorflow.so.2
  INTERFACE_INCLUDE_DIRECTORIES "${_weir_prefix}/include")

add_library(Weir::tensorflow_static STATIC IMPORTED)
set_target_properties(Weir::tensorflow_static PROPERTIES
  IMPORTED_LOCATION "${_weir_prefix}/lib/libtensorflow.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_weir_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m")
unset(_weir_prefix)
