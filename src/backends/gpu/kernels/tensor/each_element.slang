// For kernels that walk over their output. The walk's start is among the parameters too, so that up to two
// axes need no wait for memory.
import walk;

struct Parameters {
  Record records[3];
  int4 own[2];  // Each kernel says what these are.
};
#include "declare_launch.slang"

static const int kThreads = 256;

uint walk_count() { return uint(launch.records[0].first.x); }

[ForceInline]
Spot locate(uint number, int width) {
  Spot spot = { launch.records[0], launch.records[0], 1 };
  spot.advance(number, launch.records[1], 0, kRank, width);
  if (kRank > 1)
    spot.advance(number, launch.records[2], 1, kRank, width);
  [unroll]
  for (int axis = 2; axis < kRank; ++axis) spot.advance(number, stored_record(1 + axis), axis, kRank, width);
  return spot;
}
