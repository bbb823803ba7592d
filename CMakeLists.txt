# Inside another project, as FetchContent puts it, this gives the target Weir::tensorflow.
# On its own, it builds the tests in ctests/.
cmake_minimum_required(VERSION 3.20)
project(Weir C)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  enable_language(CXX)
  enable_testing()
  add_subdirectory(ctests)
else()
  include(package/cargo.cmake)
endif()
