// work::Gather, and a map that only copies.
import each_element;
import elements;
import output;
import walk;

[[vk::binding(1)]]
ByteAddressBuffer data;
[[vk::binding(2)]]
ByteAddressBuffer indices;

[vk::constant_id(5)]
const int kInputCount = 1;

int extent() { return launch.own[0].x; }
int stride() { return launch.own[0].y; }

[ForceInline]
Bits look_up(Spot spot) {
  const Bits wanted = extended(load(indices, 2, spot.run(2)), type_of(2));
  const int4 low = int4(wanted.low);
  const int4 index = select(low < 0, low + extent(), low);
  const bool4 exists = (int4(wanted.high) == low >> 31) & (index >= 0) & (index < extent());
  const int4 moves = select(exists, index, 0) * stride();
  const Run run = spot.run(1);
  const Bits zeros = { uint4(0), uint4(0) };
  // The data counts as aligned only where the four share their index.
  if (is_aligned(1))
    return choose(exists, load(data, 1, { run.first + moves.x, 1, run.count }), zeros);
  return choose(exists, gather(data, type_of(1), run.indices() + moves), zeros);
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  if (number >= walk_count())
    return;
  const Spot spot = locate(number, 4);
  Bits bits = kInputCount == 1 ? load(data, 1, spot.run(1)) : look_up(spot);
  if (type_of(0) != type_of(1))
    bits = float_bits(narrow_to_floats(bits, type_of(1)), type_of(0));
  store(spot.run(0), bits);
}
