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
  tensor/direct_sums.cpp
  tensor/elements.cpp
  tensor/gather.cpp
  tensor/integer_map.cpp
  tensor/map.cpp
  tensor/matmul.cpp
  tensor/normalize.cpp
  tensor/panels.cpp
  tensor/quantized_conv.cpp
  tensor/reduce.cpp
  tensor/resample.cpp
  tensor/tile_multiplier.cpp
  winograd.cpp)
target_link_libraries(midframe_cpu PRIVATE midframe_internal)
midframe_unity_build(midframe_cpu)
set(objects $<TARGET_OBJECTS:midframe_cpu>)

# Highway's names, best first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(simd_targets AVX3 AVX2 SSE2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(simd_targets NEON_WITHOUT_AES)
else()
  set(simd_targets EMU128)
endif()

set(primitive_sources
  kernels/bytes.cpp
  kernels/float_products.cpp
  kernels/functions.cpp
  kernels/lines.cpp
  kernels/moves.cpp
  kernels/quantized.cpp
  kernels/tiles.cpp)
if(NOT MSVC)
  # Fusing a product into a sum unasked would round one copy of a loop differently from another.
  set_source_files_properties(${primitive_sources} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Interleaves independent chains of instructions, which on x86 GCC otherwise leaves to the processor.
  set_property(SOURCE kernels/functions.cpp kernels/lines.cpp APPEND PROPERTY COMPILE_OPTIONS -fschedule-insns)
endif()

if(NOT MIDFRAME_GRAPHS)
  set_property(SOURCE kernels/table.cpp cpu_executor.cpp PROPERTY COMPILE_DEFINITIONS MIDFRAME_WITHOUT_GRAPHS)
endif()

file(GLOB effect_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/effects/*/simd/*.cpp)
set(is_first ON)
foreach(simd ${simd_targets})
  string(TOLOWER midframe_cpu_${simd} library)
  add_library(${library} OBJECT kernels/table.cpp ${primitive_sources} ${effect_sources})
  target_include_directories(${library} SYSTEM PRIVATE ${MIDFRAME_HIGHWAY_INCLUDE_DIR})
  # Highway's assertions would print and abort, from its library.
  target_compile_definitions(${library} PRIVATE HWY_IS_DEBUG_BUILD=0 HWY_BASELINE_TARGETS=HWY_${simd})
  target_link_libraries(${library} PRIVATE midframe_internal)
  if(MIDFRAME_SANITIZE)
    # Checks of each pointer keep sums out of registers, and AddressSanitizer sees the accesses anyway.
    target_compile_options(${library} PRIVATE -O2 -Wno-pass-failed
      -fno-sanitize=alignment,bounds,null,object-size,pointer-overflow)
  endif()
  if(NOT is_first)
    # The source is the same, so tools need to see it only once.
    set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  set(is_first OFF)
  list(APPEND objects $<TARGET_OBJECTS:${library}>)
endforeach()
set(MIDFRAME_CPU_OBJECTS ${objects} PARENT_SCOPE)
