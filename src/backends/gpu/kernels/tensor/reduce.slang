// work::Reduce. Several threads share each result. A thread loads four neighbours at a time, which belong to
// one result if the reduced elements are the nearer in memory, and else to four.
import each_element;
import elements;
import output;
import walk;
import wide;

#include "unrolled.slang"

[[vk::binding(1)]]
ByteAddressBuffer source;
[[vk::binding(2)]]
ByteAddressBuffer centres;

// op::Reduce::Kind.
static const int kSum = 0;
static const int kSquares = 1;
static const int kProduct = 2;
static const int kMin = 3;
static const int kMax = 4;
static const int kArgMax = 5;

[vk::constant_id(5)]
const int kInputCount = 1;
[vk::constant_id(7)]
const int kKind = 0;
// The walk over the reduced elements follows the walk over the results.
[vk::constant_id(8)]
const int kInnerRank = 1;
[vk::constant_id(9)]
const int kIsAlongRows = 0;
// The loads that a thread keeps in flight.
[vk::constant_id(10)]
const int kBatch = 1;

uint sharers() { return uint(launch.own[0].x); }  // A power of two.
uint turns() { return uint(launch.own[0].y); }
float scale() { return asfloat(launch.own[0].z); }

// For an ArgMax, floats become integers in the same order. No comparison with a NaN holds, so one is the
// largest if it comes first, and otherwise the least.
bool has_floats() { return is_float(type_of(1)) & (kKind != kArgMax); }

struct Partial {
  Bits values;
  int4 positions;
};

groupshared uint4 exchanged[3][kThreads];

Partial neutral() {
  Wide value = widen(int(kKind == kProduct));
  if (kKind >= kMin)
    value = kKind == kMin ? Wide(0xFFFFFFFFu, 0x7FFFFFFF) : Wide(0, 0x80000000u);
  if (has_floats())
    value.x = kKind == kProduct ? asuint(1.0) : kKind == kMin ? 0x7F800000u : kKind == kMax ? 0xFF800000u : 0;
  return { { uint4(value.x), uint4(value.y) }, int4(0x7FFFFFFF) };
}

float4 combine_floats(float4 a, float4 b) {
  if (kKind < kMin)
    return kKind == kProduct ? a * b : a + b;
  return select(is_nan(a), a, select(is_nan(b), b, kKind == kMin ? min(a, b) : max(a, b)));
}

Partial combine(Partial a, Partial b) {
  if (has_floats()) {
    a.values.low = asuint(combine_floats(asfloat(a.values.low), asfloat(b.values.low)));
    return a;
  }
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) {
    const Wide x = a.values.get(i);
    const Wide y = b.values.get(i);
    const bool prefers_b =
        kKind == kMin ? is_less(y, x) : is_less(x, y) | (all(x == y) & (b.positions[i] < a.positions[i]));
    a.values.put(i, kKind >= kMin       ? (prefers_b ? y : x)
                    : kKind == kProduct ? wide_product(x, y)
                                        : wide_sum(x, y));
    a.positions[i] = prefers_b ? b.positions[i] : a.positions[i];
  }
  return a;
}

// As floats or as 64-bit integers.
[ForceInline]
Bits widened(Bits bits, int type, int4 positions) {
  if (!is_float(type))
    return extended(bits, type);
  const float4 values = narrow_to_floats(bits, type);
  if (has_floats())
    return { asuint(values), uint4(0) };
  const int4 size = select(is_nan(values), 0x7FFFFFFF, asint(values) & 0x7FFFFFFF);
  const bool4 is_negative = is_nan(values) & (positions != 0) | !is_nan(values) & (asint(values) < 0);
  return extended( { uint4(select(is_negative, -size, size)), uint4(0) }, kInt32);
}

Partial read(Spot spot, uint turn, Bits centre) {
  const Spot inner = locate_stored(min(turn, turns() - 1), 1 + kRank, kInnerRank, kIsAlongRows != 0 ? 4 : 1);
  Run run = kIsAlongRows != 0 ? inner.run(1) : spot.run(1);
  run.first = spot.offsets.at(1) + inner.offsets.at(1);
  const int4 positions = kIsAlongRows != 0 ? 4 * int(turn) + int4(0, 1, 2, 3) : int4(turn);
  Bits values = widened(load(source, 1, run), type_of(1), positions);
  if ((kKind == kSquares) & has_floats()) {
    const float4 distance = asfloat(values.low) - asfloat(centre.low);
    values.low = asuint(distance * distance);
  } else if (kKind == kSquares) {
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) {
      const Wide distance = wide_difference(values.get(i), centre.get(i));
      values.put(i, wide_product(distance, distance));
    }
  }
  const bool4 counts = run.has() & (turn < turns());
  return { choose(counts, values, neutral().values), select(counts, positions, neutral().positions) };
}

// Only the first of a result's threads returns the whole.
[ForceInline]
Partial combine_threads(Partial mine, uint thread, uint sharer, uint spacing) {
  [loop]
  for (uint reach = sharers() / 2; reach > 0; reach /= 2) {
    if ((sharer >= reach) & (sharer < 2 * reach)) {
      exchanged[0][thread] = mine.values.low;
      if (!has_floats()) {
        exchanged[1][thread] = mine.values.high;
        exchanged[2][thread] = uint4(mine.positions);
      }
    }
    GroupMemoryBarrierWithGroupSync();
    const uint other = thread + reach * spacing;
    if (sharer < reach)
      mine = combine(mine, { { exchanged[0][other], exchanged[1][other] }, int4(exchanged[2][other]) });
  }
  return mine;
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint places = kThreads / sharers();
  const uint sharer = kIsAlongRows != 0 ? thread % sharers() : thread / places;
  const uint number =
      group_number(group) * places + (kIsAlongRows != 0 ? thread / sharers() : thread % places);
  const bool exists = number < walk_count();
  const Spot spot = locate(exists ? number : 0, kIsAlongRows != 0 ? 1 : 4);
  Bits centre = { uint4(0), uint4(0) };
  if (kInputCount > 1)
    centre = widened(load(centres, 2, spot.run(2)), type_of(2), 0);

  Partial total = neutral();
  [loop]
  for (uint turn = sharer; exists & (turn < turns()); turn += sharers() * kBatch) {
    Partial batch = neutral();
    FOR_UNROLLED(i, kBatch, 4) batch = combine(batch, read(spot, turn + i * sharers(), centre));
    total = combine(total, batch);
  }
  if (kIsAlongRows != 0) {
    total = combine(total, { { total.values.low.zwxy, total.values.high.zwxy }, total.positions.zwxy });
    total = combine(total, { { total.values.low.yxwz, total.values.high.yxwz }, total.positions.yxwz });
  }
  total = combine_threads(total, thread, sharer, kIsAlongRows != 0 ? 1 : places);
  if (!exists | (sharer != 0))
    return;
  Bits result = from_integers(total.values, type_of(0));
  if (kKind == kArgMax)
    result = { uint4(total.positions), uint4(0) };
  else if (has_floats())
    result = float_bits(asfloat(total.values.low) * (kKind <= kSquares ? scale() : 1), type_of(0));
  store(spot.run(0), result);
}
