// For kernels that choose elements by their values. backends/gpu/tensor/selection.cpp is the host's side.
import elements;

struct Parameters {
  int4 places[5];  // For each slot, an offset and up to three strides.
  int4 own[3];     // Each kernel says what these are.
};
#include "declare_launch.slang"

static const uint kThreads = 256;

// Atomic, so that the threads of a workgroup may read what the others wrote.
[[vk::binding(0)]]
RWStructuredBuffer<Atomic<uint>> output;

int place(int slot, uint first, uint second = 0, uint third = 0) {
  const int4 operand = launch.places[slot];
  return operand.x + int(first) * operand.y + int(second) * operand.z + int(third) * operand.w;
}

uint load_int32(ByteAddressBuffer source, int element) { return source.Load(4 * uint(element)); }
