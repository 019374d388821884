// The shape of the standard matrices, and the memory that they are loaded from and stored to. Offsets and
// pitches count units of eight bytes.
#ifdef HALF_SUMS
typealias Sum = half;
static const int kSumBytes = 2;
#elif defined(QUANTIZED)
typealias Sum = int;
static const int kSumBytes = 4;
#else
typealias Sum = float;
static const int kSumBytes = 4;
#endif

// gpu::StandardShape.
[vk::constant_id(37)]
const int kMatrixRows = 16;
[vk::constant_id(38)]
const int kMatrixColumns = 16;
[vk::constant_id(39)]
const int kMatrixDepth = 16;
[vk::constant_id(40)]
const int kMatrixLanes = 32;

static const int kMatrixThreads = 128;

[[vk::binding(1)]]
StructuredBuffer<uint2> first_units;
[[vk::binding(2)]]
StructuredBuffer<uint2> second_units;

// All that WebGPU promises.
static const int kStagedUnits = 2048;
groupshared uint2 staged[kStagedUnits];

bool has_few_registers() { return kMatrixLanes < 32; }
int subgroup_count() { return kMatrixThreads / kMatrixLanes; }

// Of a row of a left matrix.
int depth_units() {
#ifdef QUANTIZED
  return kMatrixDepth / 8;
#else
  return kMatrixDepth / 4;
#endif
}

int sum_units(int sums) { return sums * kSumBytes / 8; }

// Slang's own casts go through 16-bit integers, which WGSL lacks.
#ifdef WGSL
uint pair_bits(half2 pair) { __intrinsic_asm "bitcast<u32>($0)"; }
half2 pair_of(uint bits) { __intrinsic_asm "bitcast<vec2<f16>>($0)"; }
#else
uint pair_bits(half2 pair) { return bit_cast<uint>(pair); }
half2 pair_of(uint bits) { return bit_cast<half2>(bits); }
#endif

// Four sums that start at a multiple of four.
vector<Sum, 4> staged_sums(int first) {
  const uint unit = uint(first) / (8 / kSumBytes);
#ifdef HALF_SUMS
  return half4(pair_of(staged[unit].x), pair_of(staged[unit].y));
#else
  return bit_cast<vector<Sum, 4> >(uint4(staged[unit], staged[unit + 1]));
#endif
}
