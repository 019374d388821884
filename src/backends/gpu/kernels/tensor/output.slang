// Stores elements in the tensor of slot 0.
import elements;

#ifdef WGSL
[[vk::binding(0)]]
RWStructuredBuffer<Atomic<uint>> output;

uint stored_word(uint address) { return output[address / 4].load(); }
void flip_bits(uint address, uint bits) { output[address / 4].xor(bits); }
void store_words<let N : int>(uint address, vector<uint, N> words) {
  [ForceUnroll]
  for (int i = 0; i < N; ++i) output[address / 4 + i].store(words[i]);
}
void store_word(uint address, uint word) { output[address / 4].store(word); }
#else
[[vk::binding(0)]]
RWByteAddressBuffer output;

uint stored_word(uint address) { return output.Load(address); }
void flip_bits(uint address, uint bits) { output.InterlockedXor(address, bits); }
void store_words<let N : int>(uint address, vector<uint, N> words) { output.StoreAligned(address, words); }
void store_word(uint address, uint word) { output.Store(address, word); }
#endif

// Other threads may be changing the rest of the word, but never the bits of `mask`.
void store_part(uint address, uint bits, uint mask) {
  flip_bits(address, (stored_word(address) ^ bits) & mask);
}

// `words` hold `bytes` bytes, at most 8, for any address.
void store_bytes(uint address, uint2 words, int bytes) {
  const uint shift = (address & 3) * 8;
  const uint3 moved = uint3(words << shift, 0) | uint3(0, words >> 1 >> (31 - shift));
  [ForceUnroll]
  for (int i = 0; i < 3; ++i) {
    const int end = int(shift) + 8 * bytes - 32 * i;
    if (end <= 0)
      break;
    const uint mask = (0xFFFFFFFFu >> uint(max(32 - end, 0))) & (0xFFFFFFFFu << (i == 0 ? shift : 0));
    if (mask == 0xFFFFFFFFu)
      store_word((address & ~3u) + 4 * i, moved[i]);
    else
      store_part((address & ~3u) + 4 * i, moved[i], mask);
  }
}

[ForceInline]
void store(Run run, Bits bits) {
  const int size = size_of(type_of(0));
  const uint address = uint(run.first * size);
  if (is_aligned(0) & (run.count == 4)) {
    if (size == 4)
      store_words(address, bits.low);
    else if (size == 2)
      store_words(address, join_halves(bits.low));
    else
      store_word(address, join_bytes(bits.low));
  } else if ((size < 4) & (run.step == 1)) {
    store_bytes(address, size == 2 ? join_halves(bits.low) : uint2(join_bytes(bits.low), 0),
                run.count * size);
  } else {
    [loop]
    for (int i = 0; i < run.count; ++i) {
      const uint place = address + uint(i * run.step * size);
      if (size == 8)
        store_words(place, bits.get(0));
      else if (size == 4)
        store_word(place, bits.low.x);
      else
        store_part(place & ~3u, bits.low.x << (place & 3) * 8,
                   (size == 2 ? 0xFFFFu : 0xFFu) << (place & 3) * 8);
      bits = { bits.low.yzwx, bits.high.yzwx };
    }
  }
}

// For an output of floats.
[ForceInline]
void store_floats(Run run, float4 values) {
  if (is_aligned(0) & (run.count == 4) & (type_of(0) == kFloat16))
    store_words(uint(run.first * 2), to_half_pairs(values));
  else
    store(run, float_bits(values, type_of(0)));
}
