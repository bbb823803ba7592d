# The C and C++ tests. They build unchanged against Weir or against TensorFlow's own library:
#
#   cmake -S . -B BUILD -DTENSORFLOW_PREFIX=DIR && cmake --build BUILD && ctest --test-dir BUILD
#
# Run that in the repository's root. DIR holds lib/ and include/.

set(TENSORFLOW_PREFIX "${PROJECT_SOURCE_DIR}/target/prefix" CACHE PATH "An installed libtensorflow")
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)

# The part of support/ that needs no library.
add_library(process STATIC support/process.c)
target_include_directories(process PUBLIC support)
target_include_directories(process SYSTEM PUBLIC "${TENSORFLOW_PREFIX}/include")
target_compile_options(process PUBLIC -Wall -Wextra -Werror)
target_compile_definitions(process PUBLIC _GNU_SOURCE)
target_link_libraries(process PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
list(FILTER support_sources EXCLUDE REGEX "/process.c$")
add_library(support STATIC ${support_sources})
target_link_directories(support PUBLIC "${TENSORFLOW_PREFIX}/lib")
target_link_options(support PUBLIC "LINKER:-rpath-link,${TENSORFLOW_PREFIX}/lib")
target_link_libraries(support PUBLIC process tensorflow tensorflow_framework m)

# TensorFlow's wheel exports half a million symbols, which takes the default linker a minute a test.
include(CheckLinkerFlag)
check_linker_flag(C -fuse-ld=gold has_gold)
if(has_gold)
  target_link_options(support PUBLIC -fuse-ld=gold)
endif()

if(EXISTS "${TENSORFLOW_PREFIX}/include/weir")
  set(is_weir TRUE)
endif()

set(seconds_allowed 120)
# THREAD_SANITIZER is the path of its runtime, for a library that was built to use it.
if(THREAD_SANITIZER)
  target_compile_options(process PUBLIC -g -fsanitize=thread)
  target_link_options(process PUBLIC -rdynamic
                      "LINKER:--whole-archive,${THREAD_SANITIZER},--no-whole-archive")
  target_link_libraries(process PUBLIC m)
  # It does not know fences, by which the last owner of a tensor sees the others' uses.
  set(suppressions "${CMAKE_CURRENT_BINARY_DIR}/suppressions")
  file(WRITE "${suppressions}" "race:triomphe::arc::Arc*drop_slow\n")
  set(options halt_on_error=1 die_after_fork=0 allocator_may_return_null=1 suppressions=${suppressions})
  list(JOIN options " " options)
  set(seconds_allowed 1200)
  set(launcher env "TSAN_OPTIONS=${options}")
elseif(is_weir)
  find_program(VALGRIND valgrind)
  # The main thread and those that a test starts get the 256 KB that Weir promises to work on.
  set(launcher sh -c "ulimit -s 256 && exec \"$0\"")
endif()

# Optimized Rust reads the payload of an empty Option before it looks at the tag, which Memcheck
# would take for a use of an undefined value. Without fair scheduling, a spinning thread starves others.
set(memcheck ${VALGRIND} --quiet --error-exitcode=9 --exit-on-first-error=yes --leak-check=full
    --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect
    --undef-value-errors=no --fair-sched=yes --num-callers=30)
# These always run under Memcheck too, and the others with `ctest -C memcheck`.
set(quick_memchecks sessions tensors eager_ops)
# Valgrind's CPU has no floating-point traps or flags.
set(no_memchecks float_mode)

function(add_program source)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME label)
  add_executable(${name} ${source})
  target_link_libraries(${name} ${ARGN})
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${name}>
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT ${seconds_allowed})
  if(VALGRIND AND NOT name IN_LIST no_memchecks)
    if(NOT name IN_LIST quick_memchecks)
      set(only CONFIGURATIONS memcheck)
    endif()
    add_test(NAME memcheck.${name} COMMAND ${memcheck} $<TARGET_FILE:${name}> ${only}
             WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  endif()
endfunction()

# Each file is one program. Those in weir_only/ expect what TensorFlow's library does not do.
file(GLOB sources CONFIGURE_DEPENDS
     api/*.c api/*.cc eager/*.c graph/*.c)
if(is_weir)
  file(GLOB only_ours CONFIGURE_DEPENDS weir_only/*.c)
  list(APPEND sources ${only_ours})
endif()
foreach(source IN LISTS sources)
  add_program(${source} support)
endforeach()

# This one opens the library itself.
if(is_weir)
  add_program(unlinked/reopening.c process)
  target_compile_definitions(reopening PRIVATE LIBRARY="${TENSORFLOW_PREFIX}/lib/libtensorflow.so.2")
endif()

# These replace functions of the C library that the sanitizer must replace itself.
if(THREAD_SANITIZER)
  set_tests_properties(thread_counts reopening PROPERTIES DISABLED TRUE)
endif()

add_executable(train ../examples/train/train.c)
target_link_libraries(train support)
add_test(NAME train COMMAND train "${PROJECT_SOURCE_DIR}/examples/digits/held_out.txt" digits.ckpt)
