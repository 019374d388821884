// work::IntegerMap.
import each_element;
import elements;
import function_names;
import output;
import walk;
import wide;

[[vk::binding(1)]]
ByteAddressBuffer input0;
[[vk::binding(2)]]
ByteAddressBuffer input1;
[[vk::binding(3)]]
ByteAddressBuffer input2;

[vk::constant_id(5)]
const int kInputCount = 1;
[vk::constant_id(7)]
const int kFunction = 0;

Wide divide(Wide x, Wide y) {
  if (is_zero(y))
    return Wide(0);
  const uint4 both = wide_division(magnitude_of(x), magnitude_of(y));
  const bool signs_differ = is_negative(x) != is_negative(y);
  if (kFunction == kDiv)
    return negated_if(both.xy, signs_differ);
  const Wide rest = negated_if(both.zw, is_negative(x));
  return (kFunction == kModulo) & signs_differ & !is_zero(rest) ? wide_sum(rest, y) : rest;
}

Wide power(Wide x, Wide y) {
  Wide result = widen(1);
  if (is_negative(y))
    return any(magnitude_of(x) != result) ? Wide(0) : (y.x & 1) != 0 ? x : result;
  [loop]
  for (; !is_zero(y); y = shifted_right(y, 1)) {
    if ((y.x & 1) != 0)
      result = wide_product(result, x);
    x = wide_product(x, x);
  }
  return result;
}

Wide shift(Wide x, Wide y) {
  const bool keeps_bits = (y.y == 0) & (y.x < 64);
  if (is_zero(y))
    return x;
  if (kFunction == kShiftRight)
    return shifted_right(x, keeps_bits ? y.x : 63);
  if (y.x >= 32)
    x = Wide(0, x.x);
  const uint places = y.x & 31;
  return keeps_bits ? Wide(x.x << places, x.y << places | x.x >> 1 >> (31 - places)) : Wide(0);
}

Wide apply(Wide x, Wide y, Wide z) {
  switch (kFunction) {
    case kNeg: return negated_if(x, true);
    case kAbs: return magnitude_of(x);
    case kSign: return widen(is_negative(x) ? -1 : int(!is_zero(x)));
    case kAdd: return wide_sum(x, y);
    case kSub: return wide_difference(x, y);
    case kMul: return wide_product(x, y);
    case kDiv:
    case kModulo:
    case kRemainder: return divide(x, y);
    case kPow: return power(x, y);
    case kBitAnd: return x & y;
    case kBitOr: return x | y;
    case kBitXor: return x ^ y;
    case kShiftLeft:
    case kShiftRight: return shift(x, y);
    case kMin: return is_less(x, y) ? x : y;
    case kMax: return is_less(x, y) ? y : x;
    case kEqual: return widen(int(all(x == y)));
    case kLess: return widen(int(is_less(x, y)));
    case kLessOrEqual: return widen(int(!is_less(y, x)));
    case kWhere: return is_zero(x) ? z : y;
    default: return x;
  }
}

[ForceInline]
Bits read(ByteAddressBuffer source, int slot, Spot spot) {
  if (slot > kInputCount)
    return { uint4(0), uint4(0) };
  return extended(load(source, slot, spot.run(slot)), type_of(slot));
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  if (number >= walk_count())
    return;
  const Spot spot = locate(number, 4);
  Bits x = read(input0, 1, spot);
  const Bits y = read(input1, 2, spot);
  const Bits z = read(input2, 3, spot);
  [unroll]
  for (int i = 0; i < 4; ++i) x.put(i, apply(x.get(i), y.get(i), z.get(i)));
  store(spot.run(0), from_integers(x, type_of(0)));
}
