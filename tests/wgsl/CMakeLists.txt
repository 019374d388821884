find_path(MIDFRAME_WEBGPU_INCLUDE_DIR webgpu.h PATH_SUFFIXES webgpu REQUIRED)
find_library(MIDFRAME_WGPU_LIBRARY wgpu_native REQUIRED)

# A program of its own, because wgpu-native may abort on what it dislikes.
add_executable(wgsl_test wgsl_test.cpp)
target_include_directories(wgsl_test SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR})
target_link_libraries(wgsl_test PRIVATE GTest::gtest_main ${MIDFRAME_WGPU_LIBRARY})
add_test(NAME wgsl_test COMMAND wgsl_test WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/kernels)
