find_package(Python3 REQUIRED COMPONENTS Interpreter)

# These load the library with ctypes, and run once on each device.
set(devices cpu)
# Under the sanitizers, the library's own tests cover the GPUs' host code.
if(MIDFRAME_VULKAN AND NOT MIDFRAME_SANITIZE)
  list(APPEND devices vulkan)
endif()
if(MIDFRAME_WEBGPU AND NOT MIDFRAME_SANITIZE)
  list(APPEND devices webgpu)
endif()
foreach(device IN LISTS devices)
  add_test(NAME models_${device}
    COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment MIDFRAME_LIBRARY=$<TARGET_FILE:midframe> MIDFRAME_TEST_DEVICE=${device}
    MIDFRAME_VULKAN_VALIDATION=1 MIDFRAME_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
  set_tests_properties(models_${device} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

add_test(NAME operator_table
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/operator_table.py $<TARGET_FILE:midframe> --check)
