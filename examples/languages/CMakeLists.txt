# Uses an installed Weir, or with -DWEIR_GIT_URL=URL fetches and builds it.
cmake_minimum_required(VERSION 3.20)
project(classify C CXX)

if(WEIR_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Weir GIT_REPOSITORY "${WEIR_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(Weir)
else()
  find_package(Weir 0.1 REQUIRED)
  add_executable(classify_static classify.c)
  target_link_libraries(classify_static Weir::tensorflow_static)
endif()

add_executable(classify classify.c)
target_link_libraries(classify Weir::tensorflow)
add_executable(classify_cc classify.cc)
target_link_libraries(classify_cc Weir::tensorflow)
