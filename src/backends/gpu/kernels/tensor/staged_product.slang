// A workgroup's product of operands in shared memory, on standard matrices. Its subgroups lie in
// kColumnGroups columns, and each has kRows by kTiles matrices of sums.
__exported import standard_matrices;
import unfolded;

#include "unrolled.slang"

[vk::constant_id(8)]
const int kRows = 2;
[vk::constant_id(9)]
const int kTiles = 2;
[vk::constant_id(11)]
const int kColumnGroups = 2;

typealias SubgroupSums = Product[16];

int group_rows() { return subgroup_count() / kColumnGroups * kRows * kMatrixRows; }
int group_columns() { return kColumnGroups * kTiles * kMatrixColumns; }

struct StagedOperand {
  int first;
  int pitch;
};

// The first row and column of a subgroup's sums.
int2 subgroup_corner(int subgroup) {
  return { subgroup / kColumnGroups * kRows * kMatrixRows,
           subgroup % kColumnGroups * kTiles * kMatrixColumns };
}

[ForceInline]
void clear(out SubgroupSums sums) {
  [ForceUnroll]
  for (int i = 0; i < 16; ++i) sums[i] = zero_product();
}

// Over `units` of a left row. The right operand lies column by column, or for halves perhaps row by row.
[ForceInline]
void add_staged<let kIsByColumns : bool>(inout SubgroupSums sums, int subgroup, StagedOperand left,
                                         StagedOperand right, int units) {
  const int2 corner = subgroup_corner(subgroup);
  const int steps = unfolded(units / depth_units());
  for (int step = 0; step < steps; ++step) {
    const int unit = step * depth_units();
    Left rows[4];
    FOR_UNROLLED(row, kRows, 4) {
      rows[row] = staged_left(left.first + (corner.x + row * kMatrixRows) * left.pitch + unit, left.pitch);
    }
    FOR_UNROLLED(tile, kTiles, 4) {
      const int column = corner.y + tile * kMatrixColumns;
      Right columns;
      if (kIsByColumns)
        columns = staged_columns(right.first + column * right.pitch + unit, right.pitch);
      else
        columns = staged_rows(right.first + 4 * unit * right.pitch + column / 4, right.pitch);
      FOR_UNROLLED(row, kRows, 4)
      sums[4 * row + tile] = add_product(rows[row], columns, sums[4 * row + tile]);
    }
  }
}

// Overwrites the operands with the workgroup's sums, in rows `pitch` sums apart, once all have done with
// them.
[ForceInline]
void stage_sums(SubgroupSums sums, int subgroup, int pitch) {
  const int2 corner = subgroup_corner(subgroup);
  GroupMemoryBarrierWithGroupSync();
  FOR_UNROLLED(row, kRows, 4) {
    FOR_UNROLLED(tile, kTiles, 4) {
      const int first = (corner.x + row * kMatrixRows) * pitch + corner.y + tile * kMatrixColumns;
      stage_product(sums[4 * row + tile], sum_units(first), sum_units(pitch));
    }
  }
  GroupMemoryBarrierWithGroupSync();
}
