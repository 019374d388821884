// Stands in for the library's module of this name, with plain arithmetic in any shape and subgroup size. An
// operand only remembers where it lies, and a lane holds a run of one row of the sums.
__exported import matrix_memory;

static const int kInShared = 2;
static const int kMostLaneSums = 8;

struct Operand {
  int place;  // An input, or kInShared.
  int first;
  int pitch;
  bool is_transposed;

  Sum at(int line, int depth) {
    const int2 index = is_transposed ? int2(depth, line) : int2(line, depth);
    const int bytes = 8 * depth_units() / kMatrixDepth;
    const int unit = first + index.x * pitch + index.y * bytes / 8;
    uint2 words;
    if (place == kInShared)
      words = staged[unit];
    else if (place == 0)
      words = first_units[unit];
    else
      words = second_units[unit];
    const uint bits = words[index.y * bytes / 4 % 2] >> index.y * bytes % 4 * 8;
#ifdef QUANTIZED
    return int(bits) << 24 >> 24;
#else
    return Sum(pair_of(bits).x);
#endif
  }
};
typealias Left = Operand;
typealias Right = Operand;

struct Product {
  Sum held[kMostLaneSums];
};

static int first_sum;

int lane_sums() { return kMatrixRows * kMatrixColumns / kMatrixLanes; }

int working_subgroup(uint thread) {
  first_sum = int(thread) % kMatrixLanes * lane_sums();
  return int(thread) / kMatrixLanes;
}

Left load_left<let kInput : int>(int first, int pitch) { return { kInput, first, pitch, false }; }
Left staged_left(int first, int pitch) { return { kInShared, first, pitch, false }; }
Right staged_columns(int first, int pitch) { return { kInShared, first, pitch, false }; }
Right staged_rows(int first, int pitch) { return { kInShared, first, pitch, true }; }

Product zero_product() { return {}; }

Product add_product(Left left, Right right, Product sums) {
  [loop]
  for (int i = 0; i < lane_sums() * kMatrixDepth; ++i) {
    const int sum = first_sum + i / kMatrixDepth;
    sums.held[i / kMatrixDepth] +=
        left.at(sum / kMatrixColumns, i % kMatrixDepth) * right.at(sum % kMatrixColumns, i % kMatrixDepth);
  }
  return sums;
}

void stage_product(Product product, int first, int pitch) {
  const int start = first + first_sum / kMatrixColumns * pitch + first_sum % kMatrixColumns / 2;
  [loop]
  for (int i = 0; i < lane_sums(); i += 2)
    staged[start + i / 2] = bit_cast<uint2>(vector<Sum, 2>(product.held[i], product.held[i + 1]));
}

void show_read<let kInput : int>() {}
