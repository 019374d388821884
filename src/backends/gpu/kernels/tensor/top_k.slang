// work::TopK. A workgroup sorts runs with a bitonic network. With MERGE, a thread takes one entry of a run
// and finds its rank by searching the runs beside it.
import elements;
import selection;

[[vk::binding(1)]]
ByteAddressBuffer keys;

uint row_length() { return uint(launch.own[0].x); }
// These three describe the runs that are read.
uint span() { return uint(launch.own[0].y); }
uint runs_a_row() { return uint(launch.own[0].z); }
uint run_count() { return uint(launch.own[0].w); }
uint kept() { return uint(launch.own[1].x); }
int flip() { return launch.own[1].y; }  // All ones for the largest.

uint entries_of(uint run) { return min(kept(), min(span(), row_length() - run * span())); }

bool has_long_keys() { return type_of(1) == kInt64; }

// Entries sort in rising order.
struct Entry {
  int high;
  uint low;  // Only of an int64.
  uint position;

  bool precedes(Entry other) {
    const bool is_earlier = position < other.position;
    const bool wins_tie = has_long_keys() & (low != other.low) ? low < other.low : is_earlier;
    return high != other.high ? high < other.high : wins_tie;
  }
};

Entry entry_at(uint row, uint position) {
  const Bits bits = gather(keys, type_of(1), int4(place(1, row, position)));
  int high = int(has_long_keys() ? bits.high.x : extended(bits, type_of(1)).low.x);
  if (is_float(type_of(1))) {
    // An integer in the floats' order, with both zeros equal and NaN above all.
    const int word = type_of(1) == kFloat32 ? int(bits.low.x) : int(bits.low.x << 16);
    const int size = word & 0x7FFFFFFF;
    high = size > (type_of(1) == kFloat32 ? 0x7F800000 : 0x7C000000) ? 0x7FFFFFFF : word < 0 ? -size : size;
  }
  return { high ^ flip(), bits.low.x ^ uint(flip()), position };
}

#ifdef MERGE

[[vk::binding(2)]]
ByteAddressBuffer runs;

static const uint kMergedRuns = 4;

Entry entry_in(uint row, uint run, uint index) {
  return entry_at(row, load_int32(runs, place(2, row, run, index)));
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  const uint pitch = min(kept(), span());
  const uint index = number % pitch;
  const uint run = number / pitch % runs_a_row();
  const uint row = number / pitch / runs_a_row();
  if ((number / pitch >= run_count()) | (index >= entries_of(run)))
    return;
  const Entry mine = entry_in(row, run, index);
  // The three searches advance together, so that their loads overlap.
  const uint3 others = run ^ uint3(1, 2, 3);
  uint3 ends;
  [ForceUnroll]
  for (int i = 0; i < 3; ++i) ends[i] = others[i] < runs_a_row() ? entries_of(others[i]) : 0;
  uint3 before = 0;
  [loop]
  for (uint reach = 1u << firstbithigh(pitch); reach > 0; reach /= 2) {
    [ForceUnroll]
    for (int i = 0; i < 3; ++i) {
      const bool exists = before[i] + reach <= ends[i];
      const Entry other = entry_in(row, exists ? others[i] : run, exists ? before[i] + reach - 1 : index);
      before[i] += other.precedes(mine) ? reach : 0;
    }
  }
  const uint rank = index + before.x + before.y + before.z;
  if (rank < kept())
    output[place(0, row, run / kMergedRuns, rank)].store(mine.position);
}

#else

static const uint kSlots = 1024;  // kSortedSpan.

groupshared int highs[kSlots];
groupshared uint lows[kSlots];
groupshared uint positions[kSlots];

Entry get(uint slot) {
  Entry entry = { highs[slot], 0, positions[slot] };
  if (has_long_keys())
    entry.low = lows[slot];
  return entry;
}

void put(uint slot, Entry entry) {
  highs[slot] = entry.high;
  positions[slot] = entry.position;
  if (has_long_keys())
    lows[slot] = entry.low;
}

// The run of a slot, counted through all rows.
uint run_of(uint3 group, uint slot) { return group_number(group) * (kSlots / span()) + slot / span(); }

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  [loop]
  for (uint slot = thread; slot < kSlots; slot += kThreads) {
    const uint run = run_of(group, slot);
    const uint position = run % runs_a_row() * span() + slot % span();
    Entry entry = { 0x7FFFFFFF, ~0u, position };
    if ((run < run_count()) & (position < row_length()))
      entry = entry_at(run / runs_a_row(), position);
    put(slot, entry);
  }
  [loop]
  for (uint size = 2; size <= span(); size *= 2) {
    [loop]
    for (uint reach = size / 2; reach > 0; reach /= 2) {
      GroupMemoryBarrierWithGroupSync();
      [ForceUnroll]
      for (uint turn = 0; turn < kSlots / 2 / kThreads; ++turn) {
        const uint pair = turn * kThreads + thread;
        const uint lower = 2 * pair - (pair & (reach - 1));
        // Mirroring each size's first stage lets every run rise.
        const uint upper = lower ^ (2 * reach == size ? size - 1 : reach);
        const Entry first = get(lower);
        const Entry second = get(upper);
        if (second.precedes(first)) {
          put(lower, second);
          put(upper, first);
        }
      }
    }
  }
  GroupMemoryBarrierWithGroupSync();
  [loop]
  for (uint slot = thread; slot < kSlots; slot += kThreads) {
    const uint run = run_of(group, slot);
    if ((run < run_count()) & (slot % span() < entries_of(run % runs_a_row())))
      output[place(0, run / runs_a_row(), run % runs_a_row(), slot % span())].store(positions[slot]);
  }
}

#endif
