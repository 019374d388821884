# The CPU's kernel tests as a project of their own, for tools/test-neon.sh. The whole suite also needs Open Image
# Denoise, and would take qemu far longer.
cmake_minimum_required(VERSION 3.25)
project(midframe_neon_tests LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
foreach(part VULKAN ONNX VGF SAFETENSORS WEIGHTS)
  set(MIDFRAME_${part} OFF CACHE BOOL "")
endforeach()
add_subdirectory(../.. midframe EXCLUDE_FROM_ALL)

find_package(GTest REQUIRED)
find_package(OpenEXR REQUIRED)
find_package(PNG REQUIRED)

file(GLOB reference CONFIGURE_DEPENDS ../reference/*.cpp)
add_library(support OBJECT ${reference} ../support/harness.cpp ../support/networks.cpp ../support/pictures.cpp
  ../support/tensor_harness.cpp)
target_include_directories(support PUBLIC ..)
target_compile_options(support PRIVATE -O1)
target_link_libraries(support PUBLIC midframe_core GTest::gtest_main OpenEXR::OpenEXR PNG::PNG)

set(suites cpu_tensor image_stages kernels non_finite recurrence sampling temporal_stages tensor_kernels)
list(TRANSFORM suites REPLACE ".+" "../kernels/\\0_test.cpp")
add_library(cases OBJECT ${suites} ../backends/cpu_device_test.cpp)
target_compile_options(cases PRIVATE -O0)
target_link_libraries(cases PRIVATE support)
midframe_unity_build(support cases)

# The linker keeps the first copy of each inline function, so the optimised objects come first.
add_executable(kernel_tests $<TARGET_OBJECTS:support> $<TARGET_OBJECTS:cases>)
target_link_libraries(kernel_tests PRIVATE support)
