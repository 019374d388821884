find_library(MIDFRAME_WGPU_LIBRARY wgpu_native REQUIRED)

# A program of its own, which links wgpu-native as a host would.
add_executable(midframe_webgpu_tests embedding_test.cpp host.cpp refusals_test.cpp wgsl_test.cpp
  wrapper_test.cpp)
target_include_directories(midframe_webgpu_tests SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR})
target_compile_options(midframe_webgpu_tests PRIVATE -O0)
target_link_libraries(midframe_webgpu_tests PRIVATE midframe_test_support Vulkan::Headers ${MIDFRAME_WGPU_LIBRARY})
midframe_unity_build(midframe_webgpu_tests)
add_test(NAME webgpu_host COMMAND midframe_webgpu_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(webgpu_host PROPERTIES LABELS same_when_sanitized
  ENVIRONMENT MIDFRAME_KERNEL_DIR=${PROJECT_BINARY_DIR}/kernels)

# Only so that the compiler's warnings and the linter see what is otherwise built for WebAssembly alone.
file(GLOB page_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bindings/web/wasm/*.cpp)
add_library(midframe_page_sources OBJECT ${page_sources})
target_include_directories(midframe_page_sources SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR} ${PROJECT_BINARY_DIR}/kernels)
add_dependencies(midframe_page_sources midframe_wgsl)
target_include_directories(midframe_page_sources PRIVATE ${PROJECT_SOURCE_DIR}/bindings/web)
target_compile_options(midframe_page_sources PRIVATE -O0)
target_link_libraries(midframe_page_sources PRIVATE midframe_internal)
midframe_unity_build(midframe_page_sources)
