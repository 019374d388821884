find_package(GTest REQUIRED)
find_package(OpenEXR REQUIRED)
find_package(PNG REQUIRED)
find_package(OpenImageDenoise 2.5 REQUIRED)

# What several test programs share. It holds the arithmetic of their checks, so it is optimised.
file(GLOB support_sources CONFIGURE_DEPENDS reference/*.cpp support/*.c support/*.cpp)
add_library(midframe_test_support STATIC ${support_sources})
target_include_directories(midframe_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(midframe_test_support PRIVATE -O1)
target_link_libraries(midframe_test_support PUBLIC midframe midframe_core GTest::gtest_main OpenEXR::OpenEXR PNG::PNG
  OpenImageDenoise)

file(GLOB test_sources CONFIGURE_DEPENDS api/*.cpp backends/*.cpp compiler/*.cpp kernels/*.cpp)
if(NOT MIDFRAME_VULKAN)
  list(FILTER test_sources EXCLUDE REGEX "vulkan_test|gpu_tensor_test|hazards_test")
endif()
if(NOT MIDFRAME_WEBGPU)
  list(FILTER test_sources EXCLUDE REGEX webgpu_test)
endif()
# Optimising the cases themselves takes far longer than it saves in running them.
add_executable(midframe_tests ${test_sources})
target_compile_options(midframe_tests PRIVATE -O0)
target_link_libraries(midframe_tests PRIVATE midframe_test_support)
midframe_unity_build(midframe_test_support midframe_tests)

if(MIDFRAME_VULKAN)
  target_compile_definitions(midframe_test_support PUBLIC MIDFRAME_TEST_VULKAN)
  add_subdirectory(embedding)
endif()
if(MIDFRAME_WEBGPU)
  target_compile_definitions(midframe_test_support PUBLIC MIDFRAME_TEST_WEBGPU)
  add_subdirectory(webgpu)
endif()

# One process a test would compile the same GPU pipelines over and over, so the tests run in shards.
set(shard_count 5)  # Several for each core, so that they end together.
if(MIDFRAME_SANITIZE)
  set(shard_count 11)  # Each must end well within the time limit.
endif()
math(EXPR last_shard "${shard_count} - 1")
foreach(shard RANGE ${last_shard})
  add_test(NAME library_${shard} COMMAND midframe_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(environment GTEST_TOTAL_SHARDS=${shard_count} GTEST_SHARD_INDEX=${shard} MIDFRAME_VULKAN_VALIDATION=1
    MIDFRAME_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
  if(MIDFRAME_SANITIZE)
    # The sanitizers see into no GPU kernel and slow its compiler, so the API's tests on one back end stand for the rest.
    set(left_out */vulkan_fp* */webgpu_* *Kernels.*/vulkan* *Stages.*/vulkan* *Tensors.*/vulkan* *NonFinite.*/vulkan*
      *Graphs.*/vulkan* *EveryFile.*/vulkan* *Accuracy.*/vulkan*)
    list(JOIN left_out : left_out)
    list(APPEND environment GTEST_FILTER=-${left_out})
  endif()
  set_tests_properties(library_${shard} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

add_subdirectory(conformance)
add_subdirectory(cli)
if(MIDFRAME_VULKAN)
  add_subdirectory(faulty_gpu)
endif()
if(MIDFRAME_PYTHON)
  add_subdirectory(python)
endif()
if(MIDFRAME_DROP_IN)
  add_subdirectory(drop_in)
endif()
# The record is of the whole library, on 64-bit Linux.
if(MIDFRAME_DROP_IN AND MIDFRAME_WEBGPU AND CMAKE_SIZEOF_VOID_P EQUAL 8 AND NOT MIDFRAME_SANITIZE)
  add_subdirectory(abi)
endif()
if(MIDFRAME_SANITIZE)
  add_subdirectory(fuzz)
  midframe_preload_sanitizers(conformance)
  if(MIDFRAME_DROP_IN)
    midframe_preload_sanitizers(drop_in)
  endif()
endif()
