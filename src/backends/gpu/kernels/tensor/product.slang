// What the product kernels share. They know their operands only through one of these two modules.
#ifdef MATMUL
__exported import matmul_operands;
#else
__exported import conv_operands;
#endif
__exported import words;

struct Tile {
  Batch batch;
  int first_row;
  int first_quad;
};

// Columns vary fastest, so that workgroups which read the same rows run together.
Tile locate_tile(uint number, int rows, int columns) {
  const uint across = uint((launch.columns + columns - 1) / columns);
  const uint down = uint((launch.rows + rows - 1) / rows);
  return { locate_batch(number / across / down), int(number / across % down) * rows,
           int(number % across) * (columns / 4) };
}
