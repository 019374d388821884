# No GPU is needed: the stand-in is CUDA's driver, and shares lavapipe's memory.
add_library(stand_in_cuda MODULE stand_in_cuda.cpp stand_in_vulkan.cpp)
target_include_directories(stand_in_cuda SYSTEM PRIVATE ${Vulkan_INCLUDE_DIRS})
target_compile_definitions(stand_in_cuda PRIVATE STAND_IN_SYSTEM_LOADER="${Vulkan_LIBRARY}")
target_compile_options(stand_in_cuda PRIVATE -O1)
target_link_libraries(stand_in_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(stand_in_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
if(MIDFRAME_SANITIZE)
  # As a real driver is. The check of function types would also refuse its own names for CUDA's types.
  target_compile_options(stand_in_cuda PRIVATE -fno-sanitize=all)
endif()

add_executable(midframe_cuda_tests header_test.cpp)
target_compile_options(midframe_cuda_tests PRIVATE -O0)
target_link_libraries(midframe_cuda_tests PRIVATE midframe_test_support)
add_dependencies(midframe_cuda_tests stand_in_cuda)
midframe_unity_build(stand_in_cuda)

set(environment
  MIDFRAME_CUDA_DRIVER=$<TARGET_FILE:stand_in_cuda>
  MIDFRAME_VULKAN_LOADER=$<TARGET_FILE:stand_in_cuda>
  MIDFRAME_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
add_test(NAME cuda_header COMMAND midframe_cuda_tests)
set_tests_properties(cuda_header PROPERTIES LABELS same_when_sanitized
  ENVIRONMENT "${environment};MIDFRAME_VULKAN_VALIDATION=1")

if(MIDFRAME_PYTHON AND MIDFRAME_DROP_IN)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME cuda_front_ends
    COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND environment
    MIDFRAME_FAULTY_VULKAN=$<TARGET_FILE:faulty_vulkan>
    MIDFRAME_DROP_IN=$<TARGET_FILE:midframe_drop_in>
    MIDFRAME_ORIGINAL_OIDN=$<TARGET_FILE:OpenImageDenoise>
    PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/drop_in)
  set_tests_properties(cuda_front_ends PROPERTIES ENVIRONMENT "${environment}")
endif()
