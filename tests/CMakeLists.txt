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
if(MIDFRAME_VULKAN)
  add_subdirectory(support/emulated)
endif()
if(MIDFRAME_SANITIZE)
  # Instrumented, the oracle would take several times as long as what it checks. So the tests have a plain copy of the
  # reference evaluator, which the linker finds before the core's. The library and the fuzzers keep the core's.
  file(GLOB evaluator ${PROJECT_SOURCE_DIR}/src/ir/reference*.cpp)
  set_source_files_properties(${evaluator} TARGET_DIRECTORY midframe_core PROPERTIES UNITY_GROUP evaluator)
  target_sources(midframe_test_support PRIVATE ${evaluator})
  # AddressSanitizer stores each allocation's stack, and without frame pointers no two look alike.
  target_compile_options(midframe_test_support PRIVATE -O2 -fno-sanitize=all -fno-omit-frame-pointer)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS api/*.cpp backends/*.cpp compiler/*.cpp kernels/*.cpp)
if(NOT MIDFRAME_VULKAN)
  list(FILTER test_sources EXCLUDE REGEX "vulkan_test|gpu_matrices_test|gpu_tensor_test|hazards_test|matrix_probe_test")
endif()
if(NOT MIDFRAME_WEBGPU OR CMAKE_CROSSCOMPILING)
  list(FILTER test_sources EXCLUDE REGEX webgpu_test)
endif()
# Optimising the cases themselves takes far longer than it saves in running them.
add_executable(midframe_tests ${test_sources})
target_compile_options(midframe_tests PRIVATE -O0)
target_link_libraries(midframe_tests PRIVATE midframe_test_support)
if(LINUX)
  # The linker keeps the first copy of each template and inline function, and the cases' are not optimised.
  target_link_options(midframe_tests PRIVATE
    LINKER:--whole-archive,$<TARGET_FILE:midframe_test_support>,--no-whole-archive,$<TARGET_FILE:midframe_core>)
endif()
midframe_unity_build(midframe_test_support midframe_tests)

# The other tests need this machine's drivers or its Python. tests/platforms runs this program in an emulator.
if(CMAKE_CROSSCOMPILING)
  target_compile_definitions(midframe_test_support PUBLIC MIDFRAME_TEST_VULKAN)
  # The stack that Visual Studio gives a host's threads.
  target_link_options(midframe_tests PRIVATE $<$<PLATFORM_ID:Windows>:LINKER:--stack,0x100000>)
  return()
endif()

if(MIDFRAME_VULKAN)
  target_compile_definitions(midframe_test_support PUBLIC MIDFRAME_TEST_VULKAN)
  add_subdirectory(embedding)
endif()
if(MIDFRAME_WEBGPU)
  target_compile_definitions(midframe_test_support PUBLIC MIDFRAME_TEST_WEBGPU)
  add_subdirectory(webgpu)
endif()

function(add_library_test name filter)
  add_test(NAME library_${name} COMMAND midframe_tests --gtest_filter=${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(library_${name} PROPERTIES LABELS "${ARGN}"
    ENVIRONMENT "MIDFRAME_VULKAN_VALIDATION=1;MIDFRAME_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endfunction()

# A process compiles each pipeline once, so each kind of GPU gets one. The sanitizers see into no GPU kernel and slow
# its compiler, so there the API's tests on one kind stand for the rest, and `repetition` waits for --full.
set(gpus "")
if(MIDFRAME_VULKAN)
  list(APPEND gpus vulkan_matrices vulkan_standard vulkan_emulated vulkan_fp32 vulkan_fp16)
endif()
if(MIDFRAME_WEBGPU)
  list(APPEND gpus webgpu_fp32 webgpu_fp16)
endif()
set(on_devices */cpu*)
foreach(gpu IN LISTS gpus)
  add_library_test(${gpu} */${gpu}* repetition)
  string(APPEND on_devices :*/${gpu}*)
endforeach()
if(MIDFRAME_VULKAN)
  # These share many pipelines. Side by side, each would compile them before the driver had cached them.
  set_tests_properties(library_vulkan_standard library_vulkan_emulated library_vulkan_fp16
    PROPERTIES DEPENDS library_vulkan_matrices)
endif()
if(MIDFRAME_SANITIZE AND MIDFRAME_VULKAN)
  add_library_test(vulkan_api
    */vulkan_matrices*-*Kernels.*:*Stages.*:*Tensors.*:*NonFinite.*:*Graphs.*:*EveryFile.*:*Accuracy.*)
endif()
# VNNI changes only the products of integers, and weights files share their topologies.
set(same_code */Kernels.*vnni:*Stages.*vnni:*EveryFile.*/cpu*)
add_library_test(cpu */cpu*-${same_code})
add_library_test(cpu_repeats ${same_code} repetition)
add_library_test(rest -${on_devices})

if(MIDFRAME_VULKAN AND NOT MIDFRAME_SANITIZE)
  add_subdirectory(drivers)
  add_subdirectory(lavapipe)
endif()
add_subdirectory(conformance)
add_subdirectory(cli)
if(MIDFRAME_VULKAN)
  add_subdirectory(cuda)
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
