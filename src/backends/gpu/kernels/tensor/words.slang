// What the products multiply: a word is a float, or four signed bytes along the depth. For standard matrices
// it is the bits of a half.
import elements;

#ifdef HALVES
typealias Words = uint4;
typealias Sums = float4;

[ForceInline]
Words load_words(ByteAddressBuffer source, int slot, Run run) { return load(source, slot, run).low; }
#elif defined(QUANTIZED)
typealias Words = uint4;
typealias Sums = int4;

int add_products(uint a, uint b, int sum) {
#ifdef DOT
  return dot4add_i8packed(a, b, sum);
#else
  const int4 products = (int(a) << int4(24, 16, 8, 0) >> 24) * (int(b) << int4(24, 16, 8, 0) >> 24);
  return sum + products.x + products.y + products.z + products.w;
#endif
}

// One word of a row, times that word of four columns.
Sums multiply_add(uint input, Words weights, Sums sums) {
  return { add_products(input, weights.x, sums.x), add_products(input, weights.y, sums.y),
           add_products(input, weights.z, sums.z), add_products(input, weights.w, sums.w) };
}

// A row's total is needed only where weights have a zero point; otherwise the driver drops it.
int add_to_total(Words inputs, int total) {
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) total = add_products(inputs[i], 0x01010101, total);
  return total;
}
#else
typealias Words = float4;
typealias Sums = float4;

[ForceInline]
Words load_words(ByteAddressBuffer source, int slot, Run run) { return load_floats(source, slot, run); }

Sums multiply_add(float input, Words weights, Sums sums) { return mad(float4(input), weights, sums); }
int add_to_total(Words inputs, int total) { return total; }
#endif
