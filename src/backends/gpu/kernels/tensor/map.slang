// work::Map. A thread runs the program on four elements. The instructions are constants, so the driver
// compiles straight code for them; their parameters follow the walk.
import each_element;
import elements;
import functions;
import output;
import walk;

#include "unrolled.slang"

[[vk::binding(1)]]
ByteAddressBuffer input0;
[[vk::binding(2)]]
ByteAddressBuffer input1;
[[vk::binding(3)]]
ByteAddressBuffer input2;
[[vk::binding(4)]]
ByteAddressBuffer input3;
[[vk::binding(5)]]
ByteAddressBuffer input4;
[[vk::binding(6)]]
ByteAddressBuffer input5;

[vk::constant_id(5)]
const int kInputCount = 1;
[vk::constant_id(6)]
const int kInstructionCount = 0;
// A byte each: the function, then three registers.
[vk::constant_id(20)]
const int kInstruction0 = 0;
[vk::constant_id(21)]
const int kInstruction1 = 0;
[vk::constant_id(22)]
const int kInstruction2 = 0;
[vk::constant_id(23)]
const int kInstruction3 = 0;
[vk::constant_id(24)]
const int kInstruction4 = 0;
[vk::constant_id(25)]
const int kInstruction5 = 0;
[vk::constant_id(26)]
const int kInstruction6 = 0;
[vk::constant_id(27)]
const int kInstruction7 = 0;
[vk::constant_id(28)]
const int kInstruction8 = 0;
[vk::constant_id(29)]
const int kInstruction9 = 0;
[vk::constant_id(30)]
const int kInstruction10 = 0;
[vk::constant_id(31)]
const int kInstruction11 = 0;
[vk::constant_id(32)]
const int kInstruction12 = 0;
[vk::constant_id(33)]
const int kInstruction13 = 0;
[vk::constant_id(34)]
const int kInstruction14 = 0;
[vk::constant_id(35)]
const int kInstruction15 = 0;

// The inputs, the results, and last of all the instruction's own parameter.
static const int kFirstResult = 6;
static const int kImmediate = 22;

int instruction_at(int index) {
  const int instructions[16] = { kInstruction0,  kInstruction1,  kInstruction2,  kInstruction3,
                                 kInstruction4,  kInstruction5,  kInstruction6,  kInstruction7,
                                 kInstruction8,  kInstruction9,  kInstruction10, kInstruction11,
                                 kInstruction12, kInstruction13, kInstruction14, kInstruction15 };
  return instructions[index];
}

// The first four instructions' are among the launch's parameters.
float2 parameters_of(int index) {
  if (index >= 4)
    return asfloat(weights.LoadAligned<uint2>(32 * (1 + kRank) + 8 * index));
  return asfloat(index % 2 == 0 ? launch.own[index / 2].xy : launch.own[index / 2].zw);
}

[ForceInline]
float4 read(ByteAddressBuffer source, int slot, Spot spot) {
  if (slot > kInputCount)
    return 0;
  return to_floats(load(source, slot, spot.run(slot)), type_of(slot));
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  if (number >= walk_count())
    return;
  const Spot spot = locate(number, 4);
  float4 registers[kImmediate + 1];
  registers[0] = read(input0, 1, spot);
  registers[1] = read(input1, 2, spot);
  registers[2] = read(input2, 3, spot);
  registers[3] = read(input3, 4, spot);
  registers[4] = read(input4, 5, spot);
  registers[5] = read(input5, 6, spot);
  float4 result = registers[0];
  FOR_UNROLLED(i, kInstructionCount, 16) {
    const int4 parts = instruction_at(i) >> int4(0, 8, 16, 24) & 0xFF;
    const float2 parameters = parameters_of(i);
    registers[kImmediate] = parameters.x;
    result = apply(parts.x, registers[parts.y], registers[parts.z], registers[parts.w], parameters.x,
                   parameters.y);
    registers[kFirstResult + i] = result;
  }
  store(spot.run(0), from_floats(result, type_of(0)));
}
