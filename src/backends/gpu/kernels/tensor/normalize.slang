// work::Normalize. Several threads share each row. Each keeps its first runs of four in registers, and reads
// any others again for each pass.
import each_element;
import elements;
import output;
import walk;

[[vk::binding(1)]]
ByteAddressBuffer source;

// op::Normalize::Kind.
static const int kStandardize = 0;
static const int kRootMeanSquare = 1;
static const int kSoftmax = 2;
static const int kLogSoftmax = 3;

[vk::constant_id(7)]
const int kKind = 0;
[vk::constant_id(8)]
const int kSharers = 32;  // A power of two, at least 4.
[vk::constant_id(9)]
const int kHasScale = 0;
[vk::constant_id(10)]
const int kBatch = 1;  // The runs that a thread loads at once.
[vk::constant_id(11)]
const int kHasMoreBatches = 0;

static const int kLargestBatch = 4;

int length() { return launch.own[0].x; }
float epsilon() { return asfloat(launch.own[0].y); }
int batch_length() { return launch.own[0].z; }
int turn_length() { return launch.own[0].w; }

// Two, so that a row's second reduction need not wait for the readers of its first.
groupshared float partials[2][kThreads];

static Spot spot;
static float4 held[kLargestBatch];

// Past the row's end, its first run.
Run run_at(int slot, int column) {
  const int start = column < length() ? column : 0;
  return { spot.offsets.at(slot) + start, 1, kIsRagged != 0 ? min(4, length() - start) : 4 };
}

float4 read(int column) { return load_floats(source, 1, run_at(1, column)); }

float joined(float a, float b, bool finds_largest) { return finds_largest ? max(a, b) : a + b; }

// Pass 0 finds the centre, and pass 1 the spread around it.
float4 term(float4 x, int column, int pass, float centre) {
  const bool4 exists = column + int4(0, 1, 2, 3) < length();
  if (kKind < kSoftmax)
    return select(exists, pass == 0 ? x : (x - centre) * (x - centre), 0.0);
  return pass == 0 ? x : select(exists, exp(x - centre), 0.0);
}

[ForceInline]
float reduce(int pass, float centre, int thread) {
  const bool finds_largest = (pass == 0) & (kKind >= kSoftmax);
  const int first = 4 * (thread % kSharers);
  float4 terms = finds_largest ? held[0] : float4(0);
  [unroll]
  for (int i = 0; i < kBatch; ++i) {
    const float4 next = term(held[i], first + 4 * i * kSharers, pass, centre);
    terms = finds_largest ? max(terms, next) : terms + next;
  }
  [loop]
  for (int column = first + batch_length(); (kHasMoreBatches != 0) & (column < length());
       column += batch_length()) {
    [unroll]
    for (int i = 0; i < kBatch; ++i) {
      const float4 next = term(read(column + 4 * i * kSharers), column + 4 * i * kSharers, pass, centre);
      terms = finds_largest ? max(terms, next) : terms + next;
    }
  }
  partials[pass][thread] =
      joined(joined(terms.x, terms.y, finds_largest), joined(terms.z, terms.w, finds_largest), finds_largest);
  GroupMemoryBarrierWithGroupSync();
  const int start = thread / kSharers * kSharers;
  float4 total = finds_largest ? partials[pass][start] : 0;
  for (int i = 0; i < kSharers; i += 4) {
    const float4 next = { partials[pass][start + i], partials[pass][start + i + 1],
                          partials[pass][start + i + 2], partials[pass][start + i + 3] };
    total = finds_largest ? max(total, next) : total + next;
  }
  return joined(joined(total.x, total.y, finds_largest), joined(total.z, total.w, finds_largest),
                finds_largest);
}

// A run's scales and biases lie side by side, after the walk.
struct Affine {
  float4 scale;
  float4 bias;
};

Affine affine_at(int column) {
  if (kHasScale == 0)
    return { float4(1), float4(0) };
  const int address = 32 * (1 + kRank) + 8 * (column < length() ? column : 0);
  return { asfloat(weights.LoadAligned<uint4>(address)), asfloat(weights.LoadAligned<uint4>(address + 16)) };
}

[ForceInline]
void write(float4 x, int column, float centre, float spread, Affine affine) {
  float4 result = (x - centre) * rsqrt(spread / length() + epsilon());
  if (kKind >= kSoftmax)
    result = kKind == kSoftmax ? exp(x - centre) * (1 / spread) : x - centre - log(spread);
  if (column < length())
    store_floats(run_at(0, column), result * affine.scale + affine.bias);
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint row = group_number(group) * uint(kThreads / kSharers) + thread / uint(kSharers);
  spot = locate(min(row, walk_count() - 1), 1);
  const int first = 4 * (int(thread) % kSharers);
  Affine affines[kLargestBatch];
  [unroll]
  for (int i = 0; i < kBatch; ++i) {
    held[i] = read(first + 4 * i * kSharers);
    affines[i] = affine_at(first + 4 * i * kSharers);
  }
  float centre = 0;
  if (kKind != kRootMeanSquare)
    centre = reduce(0, 0, int(thread)) / (kKind == kStandardize ? length() : 1);
  const float spread = reduce(1, centre, int(thread));
  if (row >= walk_count())
    return;
  [unroll]
  for (int i = 0; i < kBatch; ++i) write(held[i], first + 4 * i * kSharers, centre, spread, affines[i]);
  for (int column = first + batch_length(); (kHasMoreBatches != 0) & (column < length());
       column += turn_length())
    write(read(column), column, centre, spread, affine_at(column));
}
