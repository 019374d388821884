cmake_minimum_required(VERSION 3.25)
project(midframe VERSION 0.1.0 DESCRIPTION "Neural networks inside a rendered frame" LANGUAGES C CXX)

include(CMakeDependentOption)
option(MIDFRAME_VULKAN "Build the Vulkan back end" ON)
option(MIDFRAME_WEIGHTS "Gather the denoiser's standard weights" ON)
cmake_dependent_option(MIDFRAME_DROP_IN "Build the drop-in for Open Image Denoise" ${PROJECT_IS_TOP_LEVEL}
  "LINUX;MIDFRAME_WEIGHTS" OFF)
option(MIDFRAME_TOOL "Build the midframe command" ${PROJECT_IS_TOP_LEVEL})
option(MIDFRAME_TESTS "Build the tests and benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
if(NOT MSVC)
  # Designated initialisers leave fields at their defaults on purpose.
  add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
endif()

# Otherwise a dependency turns this on later, and the second configuration changes every command line.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

include(cmake/Seal.cmake)
include(cmake/Weights.cmake)

add_subdirectory(src)
add_subdirectory(src/oidn_compat)
if(MIDFRAME_TOOL)
  add_subdirectory(apps)
endif()
if(MIDFRAME_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/Install.cmake)
