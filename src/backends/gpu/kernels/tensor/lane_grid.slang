// Cooperative matrices whose lanes form a grid, kDown by kAcross. backends/gpu/lane_grid.h describes and
// checks that.
//
//          shape                          a lane's share by `down`  and by `across`
//   left   kMatrixRows x kMatrixDepth     kLaneRows rows            kLaneDepth of the depth
//   right  kMatrixDepth x kMatrixColumns  kLaneInputs columns       kLaneDepth of the depth
//   sums   kMatrixRows x kMatrixColumns   kLaneRows rows            kLaneColumns columns

static const int kLanes = LANES;
static const int kAcross = ACROSS;
static const int kDown = kLanes / kAcross;
static const int kMatrixRows = ROWS;
static const int kMatrixColumns = 8;
static const int kMatrixDepth = DEPTH;

static const int kLaneRows = kMatrixRows / kDown;
static const int kLaneDepth = kMatrixDepth / kAcross;
static const int kLaneInputs = kMatrixColumns / kDown;
static const int kLaneColumns = kMatrixColumns / kAcross;

#ifdef QUANTIZED
typealias Element = int8_t;
typealias Sum = int;
static const int kWordElements = 4;
#else
typealias Element = half;
typealias Sum = float;
static const int kWordElements = 2;
#endif

// The depth can be summed in any order, so a lane loads a run of 16 bytes, which serves kSteps products.
static const int kRunElements = 4 * kWordElements;
static const int kSteps = kRunElements / kLaneDepth;

typealias Left =
    linalg.CoopMat<Element, MemoryScope.Subgroup, kMatrixRows, kMatrixDepth, linalg.CoopMatMatrixUse.MatrixA>;
typealias Right = linalg.CoopMat<Element, MemoryScope.Subgroup, kMatrixDepth, kMatrixColumns,
                                 linalg.CoopMatMatrixUse.MatrixB>;
typealias Product = linalg.CoopMat<Sum, MemoryScope.Subgroup, kMatrixRows, kMatrixColumns,
                                   linalg.CoopMatMatrixUse.MatrixAccumulator>;

// Whether the driver numbers a lane's share of a left matrix row by row, rather than as its registers hold
// it.
[vk::constant_id(36)]
const int kNumbersByRow = 1;

// Registers hold the first half of each row's depth, and then the second.
int register_order(int row, int depth) {
  const int part = (kLaneDepth + 1) / 2;
  return (depth / part * kLaneRows + row) * part + depth % part;
}
int left_index(int row, int depth) {
  return kNumbersByRow != 0 ? row * kLaneDepth + depth : register_order(row, depth);
}
int right_index(int depth, int column) { return column * kLaneDepth + depth; }
int sum_index(int row, int column) { return row * kLaneColumns + column; }

[ForceInline]
Element element_of(uint word, int index) {
  return bit_cast<vector<Element, kWordElements>>(word)[index % kWordElements];
}

[ForceInline]
Product add_product(Left left, Right right, Product sums) {
  return linalg.coopMatMulAdd<Sum, false>(left, right, sums);
}

int lane_index() { return int(WaveGetLaneIndex()) & (kLanes - 1); }
int lane_down() { return lane_index() / kAcross; }
int lane_across() { return lane_index() % kAcross; }

// In a product, the rows of the left matrices are the output's columns. A lane has `count` of them, which are
// numbered so that it holds whole quads, or else a pair.
int lane_column(int index, int count) {
  return count < 4 ? lane_down() * count + index : (index / 4 * kDown + lane_down()) * 4 + index % 4;
}
