find_package(GTest CONFIG REQUIRED)
find_package(OpenEXR CONFIG REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(tool_test
  exr_test.cpp
  float_formats_test.cpp
  frame_test.cpp
  input_frame_test.cpp
  jitter_table_test.cpp
  layers_test.cpp
  output_check_test.cpp
  sequence_test.cpp
  support_test.cpp)
target_compile_options(tool_test PRIVATE -O0)
target_link_libraries(tool_test PRIVATE midframe_tool_parts OpenEXR::OpenEXR GTest::gmock_main)
midframe_unity_build(tool_test)
add_test(NAME tool_test COMMAND tool_test)

# These run the real program.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
add_library(faulty_disk MODULE faulty_disk.c)
target_compile_definitions(faulty_disk PRIVATE _GNU_SOURCE)
target_compile_options(faulty_disk PRIVATE -U_FORTIFY_SOURCE)  # It would define open() inline.
set(devices cpu)
if(MIDFRAME_VULKAN)
  if(NOT MIDFRAME_SANITIZE)
    set(devices cpu,vulkan)
  endif()
  add_library(faulty_vulkan MODULE faulty_vulkan.c)
  target_include_directories(faulty_vulkan SYSTEM PRIVATE ${Vulkan_INCLUDE_DIRS})
  target_link_libraries(faulty_vulkan PRIVATE ${CMAKE_DL_LIBS})
  if(MIDFRAME_SANITIZE)
    target_compile_options(faulty_vulkan PRIVATE -fno-sanitize=function)  # One function fails in the place of any.
  endif()
endif()
file(GLOB topics RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
list(TRANSFORM topics REPLACE "^test_(.*)[.]py$" "\\1")
foreach(topic IN LISTS topics)
  add_test(NAME tool_${topic}
    COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(tool_${topic} PROPERTIES ENVIRONMENT
    "MIDFRAME_TOOL=$<TARGET_FILE:midframe_tool>;MIDFRAME_TEST_DEVICES=${devices}")
endforeach()
foreach(topic IN ITEMS test colors formats views models names real_files pictures oidn_denoise sequences)
  set_tests_properties(tool_${topic} PROPERTIES LABELS same_when_sanitized)
endforeach()
set_tests_properties(tool_trained PROPERTIES LABELS repetition)  # Of kernels that smaller tests reach.
