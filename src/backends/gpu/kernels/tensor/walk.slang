// Turns a number into a place in each of a step's operands. backends/gpu/tensor/walk.h is the host's side of
// this.
import elements;

[[vk::binding(7)]]
ByteAddressBuffer weights;

[vk::constant_id(2)]
const int kRank = 1;
// Whether the last run along the innermost axis is short.
[vk::constant_id(3)]
const int kIsRagged = 0;
// A bit for each slot whose stride along the innermost axis is 0.
[vk::constant_id(4)]
const int kBroadcasts = 0;

// A number, then one for each slot. A walk is a header, with its count and the offsets, and then its axes
// from the innermost on, with their extents and strides.
struct Record {
  int4 first;
  int4 rest;

  int at(int slot) { return slot < 3 ? first[slot + 1] : rest[slot - 3]; }
};

Record stored_record(int index) {
  return { int4(weights.LoadAligned<uint4>(32 * index)), int4(weights.LoadAligned<uint4>(32 * index + 16)) };
}

struct Spot {
  Record offsets;
  Record steps;
  int count;

  // Takes this axis's coordinate out of `number`. Along the innermost, a number stands for `width` elements.
  [mutating]
  [ForceInline]
  void advance(inout uint number, Record axis, int index, int rank, int width) {
    const uint turns = uint(index == 0 ? (axis.first.x + width - 1) / width : axis.first.x);
    const int coordinate = int(index == rank - 1 ? number : number % turns) * (index == 0 ? width : 1);
    number /= turns;
    offsets = { offsets.first + coordinate * axis.first, offsets.rest + coordinate * axis.rest };
    if (index == 0) {
      steps = axis;
      count = kIsRagged != 0 ? min(width, axis.first.x - coordinate) : width;
    }
  }

  Run run(int slot) {
    return { offsets.at(slot), (kBroadcasts >> slot & 1) != 0 ? 0 : steps.at(slot), count };
  }
};

// For a walk that starts at record `start` of the weights.
[ForceInline]
Spot locate_stored(uint number, int start, int rank, int width) {
  const Record header = stored_record(start);
  Spot spot = { header, header, 1 };
  // WGSL's loops stay rolled, so the usual first axis comes before.
  if (rank > 0)
    spot.advance(number, stored_record(start + 1), 0, rank, width);
  [unroll]
  for (int axis = 1; axis < rank; ++axis)
    spot.advance(number, stored_record(start + 1 + axis), axis, rank, width);
  return spot;
}
