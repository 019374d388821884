// Matrices of bytes, loaded from shared memory. Filling one lane by lane, as the fp16 kernels do, takes
// NVIDIA's driver ten instructions a word. The lanes' rows of sums are kDown apart.
import lane_grid;

// A matrix's rows start at multiples of this.
static const int kUnitBytes = kMatrixDepth < 16 ? kMatrixDepth : 16;
static const int kRunUnits = 16 / kUnitBytes;
typealias Unit = vector<uint, kUnitBytes / 4>;

[vk::constant_id(33)]
const int kStagedUnits = 64;

groupshared Unit staged[kStagedUnits];

void stage_run(int index, uint4 run) {
  [ForceUnroll]
  for (int part = 0; part < kRunUnits; ++part) {
    Unit unit;
    [ForceUnroll]
    for (int i = 0; i < kUnitBytes / 4; ++i) unit[i] = run[part * (kUnitBytes / 4) + i];
    staged[index * kRunUnits + part] = unit;
  }
}

// Each row of a left matrix, and each column of a right one, lies `pitch` bytes after the one before.
[ForceInline]
Left staged_left(int byte, int pitch) {
  return Left.Load<linalg.CoopMatMatrixLayout.RowMajor>(staged, uint(byte) / kUnitBytes,
                                                        uint(pitch) / kUnitBytes);
}

[ForceInline]
Right staged_right(int byte, int pitch) {
  return Right.Load<linalg.CoopMatMatrixLayout.ColumnMajor>(staged, uint(byte) / kUnitBytes,
                                                            uint(pitch) / kUnitBytes);
}
