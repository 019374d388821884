add_executable(midframe_embed_tests
  allocations.cpp
  causal_test.cpp
  faults_test.cpp
  graphs_test.cpp
  images_test.cpp
  plans_test.cpp
  renderer.cpp
  shapes_test.cpp
  slices_test.cpp
  spy.cpp
  state_test.cpp
  threads_test.cpp
  upscaler_test.cpp
  wrapper_test.cpp)
target_compile_options(midframe_embed_tests PRIVATE -O0)
target_link_libraries(midframe_embed_tests PRIVATE midframe_vulkan_host midframe_bench_scene midframe_test_support)
midframe_unity_build(midframe_embed_tests)
add_test(NAME embedding COMMAND midframe_embed_tests)
set_tests_properties(embedding PROPERTIES LABELS same_when_sanitized
  ENVIRONMENT MIDFRAME_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

add_executable(embed_example ${PROJECT_SOURCE_DIR}/examples/embed.c)
target_link_libraries(embed_example PRIVATE midframe::midframe Vulkan::Vulkan m)
if(MIDFRAME_SANITIZE)
  set_target_properties(embed_example PROPERTIES LINKER_LANGUAGE CXX)  # That library does not hold its own runtime.
endif()
add_test(NAME embedding_example COMMAND embed_example)

if(TARGET midframe_viewer)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME viewer COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_viewer.py)
  set_tests_properties(viewer PROPERTIES ENVIRONMENT MIDFRAME_VIEWER=$<TARGET_FILE:midframe_viewer>)
endif()

# For tools/test-threads.sh: the parts of the library that threads share, again with ThreadSanitizer.
set(library ${PROJECT_SOURCE_DIR}/src)
file(GLOB watched CONFIGURE_DEPENDS ${library}/api/*.cpp ${library}/api/*/*.cpp ${library}/runtime/*.cpp
  ${library}/backends/gpu/executor/*.cpp ${library}/backends/gpu/vulkan/*.cpp
  ${library}/base/*.cpp)
list(FILTER watched EXCLUDE REGEX "webgpu_")
add_library(midframe_watched OBJECT EXCLUDE_FROM_ALL ${watched})
target_include_directories(midframe_watched SYSTEM PRIVATE ${MIDFRAME_VMA_INCLUDE_DIR})
target_compile_definitions(midframe_watched PRIVATE $<TARGET_PROPERTY:midframe_vulkan,COMPILE_DEFINITIONS> MIDFRAME_VERSION="")
target_compile_options(midframe_watched PUBLIC -fsanitize=thread -O0 -g1)
target_link_options(midframe_watched PUBLIC -fsanitize=thread)
target_link_libraries(midframe_watched PUBLIC midframe_core Vulkan::Headers)
midframe_unity_build(midframe_watched)
add_executable(midframe_thread_tests EXCLUDE_FROM_ALL renderer.cpp threads_test.cpp)
target_link_libraries(midframe_thread_tests PRIVATE midframe_watched midframe_vulkan_host midframe_bench_scene GTest::gtest_main)
set_target_properties(midframe_watched midframe_thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # Lint sees the originals.
