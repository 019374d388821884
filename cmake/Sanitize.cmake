# MIDFRAME_SANITIZE: one build under AddressSanitizer and UndefinedBehaviorSanitizer, for tests and fuzzers alike.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "MIDFRAME_SANITIZE needs Clang, for libFuzzer")
endif()

# The library and the tests each hold a copy of the core's classes, which the vptr check would take for two types.
add_compile_options(-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)

# Lets libFuzzer see which way the given sources of a target branch.
function(midframe_trace_coverage target)
  if(NOT MIDFRAME_FUZZ)
    return()
  endif()
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
    -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endfunction()

# For tests that load a library into Python, which is not built with the sanitizers and frees little at its exit.
function(midframe_preload_sanitizers directory)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  get_property(tests DIRECTORY ${directory} PROPERTY TESTS)
  set_property(TEST ${tests} DIRECTORY ${directory} APPEND PROPERTY ENVIRONMENT_MODIFICATION
    "LD_PRELOAD=set:${runtime}:$ENV{CONDA_PREFIX}/lib/libstdc++.so.6" ASAN_OPTIONS=string_append::detect_leaks=0
    PYTEST_ADDOPTS=set:--capture=sys)  # Or else a report would vanish with the process.
endfunction()
