// work::Resample. The walk's slots 2 and 3 move through the two axes' tables, whose entries are an offset
// into the input and a weight.
import each_element;
import elements;
import output;
import walk;

[[vk::binding(1)]]
ByteAddressBuffer source;

// op::Resample::Combine.
static const int kPick = 0;
static const int kSum = 1;
[vk::constant_id(7)]
const int kCombine = 0;
// When not 0, the second axis's taps are known here, and their loads overlap.
[vk::constant_id(8)]
const int kKnownTaps = 0;

static const uint kFill = 0x80000000u;

int2 taps() { return kCombine == kPick ? int2(1) : launch.own[0].xy; }
Bits fill() { return { uint4(launch.own[0].z), uint4(launch.own[0].w) }; }

struct Entries {
  int4 offsets;
  float4 weights;
};

Entries entries_at(Run run, int tap) {
  Entries entries;
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) {
    const uint2 entry = weights.LoadAligned<uint2>(8 * (run.indices()[i] + tap));
    entries.offsets[i] = int(entry.x);
    entries.weights[i] = asfloat(entry.y);
  }
  return entries;
}

static bool4 fills;

[ForceInline]
Bits read(Run run, Entries first, Entries second) {
  const int4 moves = select(fills, 0, first.offsets + second.offsets);
  // The input counts as aligned only where the four share their entries.
  if (is_aligned(1))
    return load(source, 1, { run.first + moves.x, 1, run.count });
  return gather(source, type_of(1), run.indices() + moves);
}

[ForceInline]
void add_tap(inout float4 result, Spot spot, Entries first, int tap) {
  const Entries second = entries_at(spot.run(3), tap);
  const float4 values = narrow_to_floats(read(spot.run(1), first, second), type_of(1));
  if (kCombine == kSum)
    result += first.weights * second.weights * values;
  else
    result = select(is_nan(values) | (!is_nan(result) & (values > result)), values, result);
}

[ForceInline]
Bits combine(Spot spot) {
  float4 result = kCombine == kSum ? 0 : minus_infinity();
  [loop]
  for (int row = 0; row < taps().x; ++row) {
    const Entries first = entries_at(spot.run(2), row);
    [unroll]
    for (int tap = 0; tap < kKnownTaps; ++tap) add_tap(result, spot, first, tap);
    if (kKnownTaps != 0)
      continue;
    [loop]
    for (int tap = 0; tap < taps().y; ++tap) add_tap(result, spot, first, tap);
  }
  return is_float(type_of(0)) ? float_bits(result, type_of(0)) : Bits(uint4(int4(result)), uint4(0));
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  if (number >= walk_count())
    return;
  const Spot spot = locate(number, 4);
  const Entries first = entries_at(spot.run(2), 0);
  const Entries second = entries_at(spot.run(3), 0);
  fills = (uint4(first.offsets) == kFill) | (uint4(second.offsets) == kFill);
  Bits bits = kCombine == kPick ? read(spot.run(1), first, second) : combine(spot);
  if ((kCombine == kPick) & (type_of(0) != type_of(1)))
    bits = float_bits(narrow_to_floats(bits, type_of(1)), type_of(0));
  store(spot.run(0), choose(fills, fill(), bits));
}
