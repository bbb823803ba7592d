# Defines Weir::tensorflow for a project that has Weir's source. Cargo builds it.
find_program(WEIR_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT WEIR_CARGO)
  message(FATAL_ERROR "Building Weir needs Rust's cargo. Install it, or unpack a release and use "
                      "find_package(Weir).")
endif()

# Programs load the library by a name that is not the one that cargo gives it.
set(built "${PROJECT_BINARY_DIR}/cargo/release")
if(WIN32)
  set(file tensorflow.dll)
  set(name tensorflow.dll)
  set(import_library "${built}/tensorflow.dll.lib")
elseif(APPLE)
  set(file libtensorflow.dylib)
  set(name libtensorflow.2.dylib)
  set(soname "@rpath/${name}")
else()
  set(file libtensorflow.so)
  set(name libtensorflow.so.2)
  set(soname "${name}")
endif()
set(library "${PROJECT_BINARY_DIR}/${name}")

add_custom_target(weir_cargo
  COMMAND "${WEIR_CARGO}" build --release --locked --package libtensorflow
          --target-dir "${PROJECT_BINARY_DIR}/cargo"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}/${file}" "${library}"
  BYPRODUCTS "${library}" ${import_library}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building Weir, which takes several minutes the first time"
  USES_TERMINAL VERBATIM)

add_library(Weir::tensorflow SHARED IMPORTED GLOBAL)
set_target_properties(Weir::tensorflow PROPERTIES
  IMPORTED_LOCATION "${library}"
  IMPORTED_SONAME "${soname}"
  IMPORTED_IMPLIB "${import_library}"
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(Weir::tensorflow weir_cargo)
