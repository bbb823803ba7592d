# The C and C++ tests. They build unchanged against Weir or against TensorFlow's own library:
#
#   cmake -S . -B BUILD -DTENSORFLOW_PREFIX=DIR && cmake --build BUILD && ctest --test-dir BUILD
#
# Run that in the repository's root. DIR holds lib/ and include/.

set(TENSORFLOW_PREFIX "${PROJECT_SOURCE_DIR}/target/prefix" CACHE PATH "An installed libtensorflow")
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${support_sources})
target_include_directories(support PUBLIC support)
target_include_directories(support SYSTEM PUBLIC "${TENSORFLOW_PREFIX}/include")
target_compile_options(support PUBLIC -Wall -Wextra -Werror)
target_compile_definitions(support PUBLIC _GNU_SOURCE)
target_link_directories(support PUBLIC "${TENSORFLOW_PREFIX}/lib")
target_link_options(support PUBLIC "LINKER:-rpath-link,${TENSORFLOW_PREFIX}/lib")
target_link_libraries(support PUBLIC tensorflow tensorflow_framework Threads::Threads m)

# TensorFlow's wheel exports half a million symbols, which takes the default linker a minute a test.
include(CheckLinkerFlag)
check_linker_flag(C -fuse-ld=gold has_gold)
if(has_gold)
  target_link_options(support PUBLIC -fuse-ld=gold)
endif()

# Each file is one program. Those in weir_only/ expect what TensorFlow's library does not do.
file(GLOB sources CONFIGURE_DEPENDS
     api/*.c api/*.cc eager/*.c graph/*.c)
if(EXISTS "${TENSORFLOW_PREFIX}/include/weir")
  file(GLOB only_ours CONFIGURE_DEPENDS weir_only/*.c)
  list(APPEND sources ${only_ours})
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME label)
  add_executable(${name} ${source})
  target_link_libraries(${name} support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 120)
endforeach()

add_executable(train ../examples/train/train.c)
target_link_libraries(train support)
add_test(NAME train COMMAND train "${PROJECT_SOURCE_DIR}/examples/digits/held_out.txt" digits.ckpt)
