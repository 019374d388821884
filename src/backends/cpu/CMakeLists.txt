# Highway is used as headers only, so its library is not linked.
find_path(MIDFRAME_HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

add_library(midframe_cpu OBJECT
  blocked_moves.cpp
  cpu_device.cpp
  cpu_executor.cpp
  direct_conv.cpp
  launch_context.cpp
  memory.cpp
  packed_weights.cpp
  pixels.cpp
  team.cpp
  tensor/attention.cpp
  tensor/chunks.cpp
  tensor/conv.cpp
  tensor/conv_staging.cpp
  tensor/conv_tiling.cpp
  tensor/deformed_windows.cpp
  tensor/depthwise.cpp
  tensor/direct_sums.cpp
  tensor/elements.cpp
  tensor/gather.cpp
  tensor/integer_map.cpp
  tensor/invert.cpp
  tensor/map.cpp
  tensor/matmul.cpp
  tensor/non_zero.cpp
  tensor/normalize.cpp
  tensor/panels.cpp
  tensor/quantized_conv.cpp
  tensor/recurrence.cpp
  tensor/reduce.cpp
  tensor/resample.cpp
  tensor/roi_align.cpp
  tensor/suppress.cpp
  tensor/tile_multiplier.cpp
  tensor/top_k.cpp
  winograd.cpp)
target_link_libraries(midframe_cpu PRIVATE midframe_internal)
midframe_unity_build(midframe_cpu)
set(objects $<TARGET_OBJECTS:midframe_cpu>)

# The compiler is asked, as the sources ask it: CMAKE_SYSTEM_PROCESSOR has many spellings, and may be the host's.
include(CheckCXXSourceCompiles)
function(check_compiler_defines result condition)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles("#if !(${condition})\n#error\n#endif" ${result})
endfunction()
check_compiler_defines(MIDFRAME_FOR_X86_64 __x86_64__)
check_compiler_defines(MIDFRAME_FOR_AARCH64 __aarch64__)

# Highway's names, best first.
if(MSVC OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "Midframe's SIMD kernels need GCC, or Clang with GCC's options, and ${CMAKE_CXX_COMPILER} is "
    "neither. Build with MinGW-w64, or link the Windows package with find_package(midframe), which Visual Studio can.")
elseif(MIDFRAME_FOR_X86_64)
  set(simd_targets AVX3 AVX2 SSE2)
elseif(MIDFRAME_FOR_AARCH64)
  set(simd_targets NEON_WITHOUT_AES)
elseif(MIDFRAME_WITHOUT_SIMD)
  set(simd_targets EMU128)
else()
  message(FATAL_ERROR "Midframe has SIMD kernels for x86-64 and AArch64, and ${CMAKE_CXX_COMPILER} builds for neither. "
    "Set MIDFRAME_WITHOUT_SIMD=ON to accept plain C++ kernels, which are far slower.")
endif()

set(primitive_sources
  kernels/bytes.cpp
  kernels/depthwise.cpp
  kernels/float_products.cpp
  kernels/functions.cpp
  kernels/lines.cpp
  kernels/moves.cpp
  kernels/quantized.cpp
  kernels/sampling.cpp
  kernels/states.cpp
  kernels/sparse_products.cpp
  kernels/tiles.cpp)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Interleaves independent chains of instructions, which on x86 GCC otherwise leaves to the processor.
  set_property(SOURCE kernels/functions.cpp kernels/lines.cpp APPEND PROPERTY COMPILE_OPTIONS -fschedule-insns)
endif()

if(NOT MIDFRAME_GRAPHS)
  set_property(SOURCE kernels/table.cpp cpu_executor.cpp PROPERTY COMPILE_DEFINITIONS MIDFRAME_WITHOUT_GRAPHS)
endif()

function(add_simd_library library simd)
  add_library(${library} OBJECT ${ARGN})
  target_include_directories(${library} SYSTEM PRIVATE ${MIDFRAME_HIGHWAY_INCLUDE_DIR})
  # Highway's assertions would print and abort, from its library.
  target_compile_definitions(${library} PRIVATE HWY_IS_DEBUG_BUILD=0 HWY_BASELINE_TARGETS=HWY_${simd})
  target_link_libraries(${library} PRIVATE midframe_internal)
  if(MIDFRAME_SANITIZE)
    # Checks of each pointer keep sums out of registers, and AddressSanitizer sees the accesses anyway.
    target_compile_options(${library} PRIVATE -O2 -Wno-pass-failed
      -fno-sanitize=alignment,bounds,null,object-size,pointer-overflow)
  endif()
  list(GET simd_targets 0 best)
  if(NOT simd STREQUAL best)
    # The source is the same, so tools need to see it only once.
    set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  midframe_unity_build(${library})
  set(objects ${objects} $<TARGET_OBJECTS:${library}> PARENT_SCOPE)
endfunction()

file(GLOB effect_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/effects/*/simd/*.cpp)
foreach(simd IN LISTS simd_targets)
  string(TOLOWER midframe_cpu_${simd} library)
  add_simd_library(${library} ${simd} kernels/table.cpp ${effect_sources})
  add_simd_library(${library}_primitives ${simd} ${primitive_sources})
  # Fusing a product into a sum unasked would round one copy of a loop differently from another.
  target_compile_options(${library}_primitives PRIVATE -ffp-contract=off)
endforeach()
set(MIDFRAME_CPU_OBJECTS ${objects} PARENT_SCOPE)
