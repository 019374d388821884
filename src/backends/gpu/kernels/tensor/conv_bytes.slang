// What is particular to work::QuantizedConv: its loads, and what follows its sums.
//
// Kernels multiply signed bytes, so unsigned ones have their top bit flipped. The input's zero point is part
// of the bias, and lies outside the source. The weights' zero point is taken out with each row's total.
import conv_launch;
import elements;
import halves;
import output;
import wide;

// mf::gpu::RescaleKind.
static const int kKeepsSums = 0;
static const int kScalesFloats = 1;
static const int kKeepsHighWord = 2;
static const int kRoundsOnce = 3;
static const int kRoundsTwice = 4;

[vk::constant_id(7)]
const int kRescale = 0;
[vk::constant_id(5)]
const int kHasTables = 0;
[vk::constant_id(6)]
const int kHasWeightZeros = 0;
// What every run of channels starts at a multiple of, and is a multiple of: 1, 2, 4, 8 or 16.
[vk::constant_id(25)]
const int kPieceBytes = 1;

static const int kQuadChannels = 16;

uint4 as_signed(uint4 words) { return type_of(1) == kUint8 ? words ^ 0x80808080u : words; }
uint padding_word() { return uint(launch.residual.x); }  // There is no residual.

// Channels past the last repeat others, whose weights cancel them.
[ForceInline]
uint4 load_channels(int place, int left, bool is_inside) {
  uint4 words = padding_word();
  if (!is_inside)
    return as_signed(words);
  if (kPieceBytes == 16)
    return as_signed(source.LoadAligned<uint4>(place));
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) {
    if (kPieceBytes >= 4)
      words[i] = source.Load(place + min(4 * i, left - 4));
    else if (4 * i < left)
      words[i] = join_bytes(gather(source, kUint8, place + min(4 * i + int4(0, 1, 2, 3), left - 1)).low);
  }
  return as_signed(words);
}

uint4 stored_weights(int index) { return weights.LoadAligned<uint4>(launch.weights_start + 16 * index); }

struct Columns {
  int4 biases;
  int4 factors;  // A scale or a multiplier.
  int4 zeros;    // With kKeepsHighWord, shifted left and with the rounding added.
  int4 details;  // The shift in a byte, the weights' zero point in a byte, and the table.
};

Columns load_columns(int group, int quad) {
  const int address = 64 * record_of(group, quad);
  return { int4(weights.LoadAligned<uint4>(address)), int4(weights.LoadAligned<uint4>(address + 16)),
           int4(weights.LoadAligned<uint4>(address + 32)), int4(weights.LoadAligned<uint4>(address + 48)) };
}

int4 with_total(int4 sums, int total, Columns columns) {
  return kHasWeightZeros != 0 ? sums - total * (columns.details << 16 >> 24) : sums;
}

float4 load_residual(int group, int row, int quad) { return 0; }

// Results far outside a byte's range may stop short of their value.
int multiply_and_shift(int sum, int multiplier, uint shift) {
  const int kFar = 1 << 30;
  Wide product = signed_product(sum, multiplier);
  product = wide_sum(product, shift > 32 ? Wide(0, 1u << (shift - 33)) : Wide(1u << (shift - 1), 0));
  if ((kRescale == kRoundsTwice) & (shift > 31))
    product = wide_sum(product, widen(sum >= 0 ? 1 << 30 : -(1 << 30)));
  product = shifted_right(product, shift);
  return int(product.y) == int(product.x) >> 31 ? clamp(int(product.x), -kFar, kFar)
         : is_negative(product)                 ? -kFar
                                                : kFar;
}

[ForceInline]
int4 rescaled(int4 sums, Columns columns) {
  int4 result = sums + columns.biases;
  if (kRescale == kScalesFloats) {
    result = int4(round_to_even(clamp(float4(result) * asfloat(columns.factors), -1e9, 1e9)));
  } else if (kRescale == kKeepsHighWord) {
    [ForceUnroll]
    for (int i = 0; i < 4; ++i)
      result[i] = (int(signed_product(result[i], columns.factors[i]).y) + columns.zeros[i]) >>
                  (columns.details[i] & 31);
  } else if (kRescale != kKeepsSums) {
    [ForceUnroll]
    for (int i = 0; i < 4; ++i)
      result[i] = multiply_and_shift(result[i], columns.factors[i], uint(columns.details[i] & 0xFF));
  }
  if (kRescale != kKeepsSums)
    result =
        min(max(result + (kRescale == kKeepsHighWord ? 0 : columns.zeros), launch.limits.x), launch.limits.y);
  return result;
}

// Among the tables' bytes.
int4 table_places(int4 results, Columns columns) {
  return int4(uint4(columns.details) >> 16 << 8) | (results & 0xFF);
}

[ForceInline]
void store_sums(Run run, int4 sums, Columns columns, float4 residual, bool exists) {
  int4 result = rescaled(sums, columns);
  if (kHasTables != 0)
    result = int4(gather(weights, kUint8, launch.tables_start + table_places(result, columns)).low);
  if (exists)
    store(run, { uint4(result), uint4(0) });
}
