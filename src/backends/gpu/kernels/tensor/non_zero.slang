// work::NonZero. A workgroup takes a block of flags, and adds up the earlier blocks' sums for itself.
import elements;
import selection;
import thread_set;

[[vk::binding(1)]]
ByteAddressBuffer flags;
[[vk::binding(2)]]
ByteAddressBuffer sums;

uint block_count() { return uint(launch.own[0].x); }
uint block_length() { return uint(launch.own[0].y); }
int rank() { return launch.own[0].z; }
uint most() { return uint(launch.own[0].w); }

groupshared Atomic<uint> flags_before;
groupshared Atomic<uint> flags_in_all;

void write_coordinates(uint column, uint element) {
  [ForceUnroll]
  for (int axis = 7; axis >= 0; --axis) {
    if (axis < rank()) {
      const uint extent = uint(launch.own[1 + axis / 4][axis % 4]);
      const int low = 2 * place(0, uint(axis), column);
      output[low].store(element % extent);
      output[low + 1].store(0);
      element /= extent;
    }
  }
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint block = group_number(group);
  if (block >= block_count())
    return;
  if (thread == 0) {
    flags_before.store(0);
    flags_in_all.store(0);
  }
  GroupMemoryBarrierWithGroupSync();
  uint2 part = 0;
  [loop]
  for (uint other = thread; other < block_count(); other += kThreads)
    part += load_int32(sums, place(2, other)) * uint2(uint(other < block), 1);
  if (part.y != 0) {
    flags_before.add(part.x);
    flags_in_all.add(part.y);
  }
  GroupMemoryBarrierWithGroupSync();

  const ThreadSet found = { 0 };
  const bool has_any = load_int32(sums, place(2, block)) != 0;
  uint next = flags_before.load();
  [loop]
  for (uint first = 0; first < block_length(); first += kThreads) {
    const bool exists = first + thread < block_length();
    const uint element = block * block_length() + first + thread;
    if (exists & (element >= flags_in_all.load()) & (element < most()))
      write_coordinates(element, 0);
    if (has_any) {
      found.fill(thread, 0);
      GroupMemoryBarrierWithGroupSync();
      const bool is_set = exists & (load_int32(flags, place(1, block, exists ? first + thread : 0)) != 0);
      if (is_set)
        found.flip(thread);
      GroupMemoryBarrierWithGroupSync();
      const uint column = next + found.count_below(thread);
      next += found.count_below(kThreads);
      if (is_set & (column < most()))
        write_coordinates(column, element);
      GroupMemoryBarrierWithGroupSync();
    }
  }
}
