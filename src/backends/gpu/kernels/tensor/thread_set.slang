// Sets of a workgroup's threads, a bit for each, in shared memory. They need no subgroup operations.
import selection;

static const uint kSetWords = kThreads / 32;

groupshared Atomic<uint> set_words[2 * kSetWords];

struct ThreadSet {
  uint first;  // 0 or kSetWords.

  uint word(uint index) { return set_words[first + index].load(); }

  // Every thread calls this, and a barrier follows.
  void fill(uint thread, uint bits) {
    if (thread < kSetWords)
      set_words[first + thread].store(bits);
  }
  void flip(uint thread) { set_words[first + thread / 32].xor(1u << (thread & 31)); }

  uint count_below(uint thread) {
    uint count = 0;
    [ForceUnroll]
    for (uint i = 0; i < kSetWords; ++i)
      count += countbits(word(i) & (i < thread / 32    ? ~0u
                                    : i == thread / 32 ? (1u << (thread & 31)) - 1
                                                       : 0));
    return count;
  }
}
