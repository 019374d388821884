# A program of its own, because a process loads Vulkan once, and here that is through cli/faulty_vulkan.c.
add_executable(midframe_faulty_gpu_tests buffer_loop_test.cpp fallback_test.cpp state_test.cpp
  watchdog_test.cpp)
target_compile_options(midframe_faulty_gpu_tests PRIVATE -O0)
target_compile_definitions(midframe_faulty_gpu_tests PRIVATE MIDFRAME_FAULTY_VULKAN="$<TARGET_FILE:faulty_vulkan>")
target_link_libraries(midframe_faulty_gpu_tests PRIVATE midframe_test_support)
add_dependencies(midframe_faulty_gpu_tests faulty_vulkan)
midframe_unity_build(midframe_faulty_gpu_tests)
add_test(NAME faulty_gpu COMMAND midframe_faulty_gpu_tests)
set_tests_properties(faulty_gpu PROPERTIES LABELS same_when_sanitized)

if(MIDFRAME_PYTHON AND MIDFRAME_DROP_IN)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME faulty_gpu_front_ends
    COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment
    MIDFRAME_TOOL=$<TARGET_FILE:midframe_tool>
    MIDFRAME_DROP_IN=$<TARGET_FILE:midframe_drop_in>
    MIDFRAME_ORIGINAL_OIDN=$<TARGET_FILE:OpenImageDenoise>
    MIDFRAME_FAULTY_VULKAN=$<TARGET_FILE:faulty_vulkan>
    PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/drop_in)
  set_tests_properties(faulty_gpu_front_ends PROPERTIES ENVIRONMENT "${environment}")
endif()
