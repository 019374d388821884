// work::Suppress. A workgroup takes one class, and a thread one of its next 256 candidates. Each thread
// first meets the boxes that were kept before. The candidates then settle among themselves in rounds: one is
// kept once all the better ones that overlap it have been dropped.
import elements;
import selection;
import thread_set;

[[vk::binding(1)]]
ByteAddressBuffer boxes;
[[vk::binding(2)]]
ByteAddressBuffer scores;
[[vk::binding(3)]]
ByteAddressBuffer limits;
[[vk::binding(4)]]
ByteAddressBuffer order;

uint image_count() { return uint(launch.own[0].x); }
uint class_count() { return uint(launch.own[0].y); }
uint most() { return uint(launch.own[0].z); }
uint box_count() { return uint(launch.own[0].w); }

static const uint kUnsettled = ~0u;
// The boxes that one turn of a loop meets. Lavapipe ends a thread's loops after 65,535 turns in all.
static const uint kBoxesATurn = 8;

groupshared float4 staged[kThreads];  // A box of zeros overlaps nothing.
groupshared uint rivals[kSetWords * kThreads];
groupshared uint newly_kept;

// Makes a workgroup's stores to the output visible to its own threads. Slang's WGSL for this would ask for
// writable textures too.
void output_barrier() {
  __target_switch {
    case wgsl: __intrinsic_asm "storageBarrier(); workgroupBarrier()";
    default: AllMemoryBarrierWithGroupSync();
  }
}

float4 box_at(uint image, uint index) {
  const int4 sides = place(1, image, index) + int4(0, 1, 2, 3) * launch.places[1].w;
  return narrow_to_floats(gather(boxes, type_of(1), sides), type_of(1));
}

float float_at(ByteAddressBuffer source, int slot, int element) {
  return narrow_to_floats(gather(source, type_of(slot), int4(element)), type_of(slot)).x;
}

float area_of(float4 box) { return (box.z - box.x) * (box.w - box.y); }

// The upper and the lower twelve bits, whose products are exact.
float2 split(float x) {
  const float upper = asfloat(asuint(x) & 0xFFFFF000u);
  return float2(upper, x - upper);
}

// A GPU's division may round the other way. The rounded quotient exceeds the limit just where the exact one
// lies more than half a unit in the last place above it.
bool overlaps(float4 a, float4 b, float limit) {
  const float2 sides = min(a.zw, b.zw) - max(a.xy, b.xy);
  const float intersection = sides.x * sides.y;
  const float both = area_of(a) + area_of(b) - intersection;
  const float2 u = split(both);
  const float2 t = split(limit);
  const float excess = intersection - u.x * t.x - u.x * t.y - u.y * t.x - u.y * t.y;
  const float half_unit = asfloat(asuint(limit) & 0x7F800000u) * (1.0 / 16777216.0);
  return all(sides > 0) & (excess > both * half_unit);
}

// A bit for each of the staged boxes from `first` on.
uint overlapped(float4 box, uint first, float limit) {
  uint bits = 0;
  [ForceUnroll]
  for (uint i = 0; i < kBoxesATurn; ++i) bits |= uint(overlaps(box, staged[first + i], limit)) << i;
  return bits;
}

void find_rivals(float4 box, bool is_alive, uint thread, float limit) {
  [ForceUnroll]
  for (uint word = 0; word < kSetWords; ++word) rivals[word * kThreads + thread] = 0;
  [loop]
  for (uint first = 0; is_alive & (first < thread); first += kBoxesATurn) {
    const uint better = (1u << min(thread - first, kBoxesATurn)) - 1;
    rivals[first / 32 * kThreads + thread] |= (overlapped(box, first, limit) & better) << (first & 31);
  }
}

bool has_rival_in(ThreadSet others, uint thread) {
  uint bits = 0;
  [ForceUnroll]
  for (uint word = 0; word < kSetWords; ++word) bits |= rivals[word * kThreads + thread] & others.word(word);
  return bits != 0;
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint image = group_number(group) / class_count();
  const uint label = group_number(group) % class_count();
  if (image >= image_count())
    return;
  const float limit = float_at(limits, 3, place(3, 0));
  const float least = float_at(limits, 3, place(3, 1));
  const ThreadSet kept = { 0 };
  const ThreadSet unsettled = { kSetWords };

  uint total = 0;
  [loop]
  for (uint first = 0; (first < box_count()) & (total < most()); first += kThreads) {
    // NaN is sorted first, and must not end the search.
    const float best =
        float_at(scores, 2, place(2, image, label, load_int32(order, place(4, image, label, first))));
    if (!is_nan(best).x & (best <= least))
      break;
    const uint index = load_int32(order, place(4, image, label, min(first + thread, box_count() - 1)));
    const float4 box = box_at(image, index);
    const float score = float_at(scores, 2, place(2, image, label, index));
    bool is_alive = (first + thread < box_count()) & !is_nan(score).x & (score > least);
    [loop]
    for (uint met = 0; met < total; met += kThreads) {
      staged[thread] = 0;
      if (met + thread < total)
        staged[thread] = box_at(image, output[place(0, image, label, met + thread)].load() - 1);
      GroupMemoryBarrierWithGroupSync();
      [loop]
      for (uint i = 0; is_alive & (i < min(total - met, kThreads)); i += kBoxesATurn)
        is_alive = overlapped(box, i, limit) == 0;
      GroupMemoryBarrierWithGroupSync();
    }

    staged[thread] = is_alive ? box : float4(0);
    kept.fill(thread, 0);
    unsettled.fill(thread, ~0u);
    GroupMemoryBarrierWithGroupSync();
    find_rivals(box, is_alive, thread, limit);
    bool is_settled = false;
    uint gained = kUnsettled;
    [loop]
    while (gained == kUnsettled) {
      is_alive = is_alive & !has_rival_in(kept, thread);
      const bool settles = !is_settled & (!is_alive | !has_rival_in(unsettled, thread));
      GroupMemoryBarrierWithGroupSync();
      if (settles)
        unsettled.flip(thread);
      if (settles & is_alive)
        kept.flip(thread);
      is_settled = is_settled | settles;
      GroupMemoryBarrierWithGroupSync();
      if (thread == 0)
        newly_kept = unsettled.count_below(kThreads) != 0 ? kUnsettled : kept.count_below(kThreads);
      // Only in WGSL is this load a barrier too.
      GroupMemoryBarrierWithGroupSync();
      gained = workgroupUniformLoad(newly_kept);
    }

    const uint rank = total + kept.count_below(thread);
    if (is_alive & (rank < most()))
      output[place(0, image, label, rank)].store(index + 1);
    total += gained;
    output_barrier();
  }
  [loop]
  for (uint rank = total + thread; rank < most(); rank += kThreads)
    output[place(0, image, label, rank)].store(0);
}
