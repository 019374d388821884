// A convolution's side of the product kernels. A batch is a group of channels.
__exported import conv_launch;
#ifdef QUANTIZED
__exported import conv_bytes;
#else
__exported import conv_floats;
#endif
import words;

typealias Batch = int;

Batch locate_batch(uint number) { return int(number); }

int channel_quads() { return (launch.channels + kQuadChannels - 1) / kQuadChannels; }
int depth_quads() { return channel_quads() * (kHeight * kWidth); }

// Four words of a row; zeros past the depth.
[ForceInline]
Words load_inputs(Row row, int quad) {
  const Tap tap = tap_at(quad, channel_quads(), kQuadChannels);
  if (quad >= depth_quads())
    return Words(0);
  return load_channels(tap.place(row), launch.channels - tap.channel, tap.is_inside(row));
}

// One word of four columns. Zeros are stored up to a multiple of 16 words.
Words load_weights(Batch group, int word, int quad) {
  const int words = (depth_quads() + 3) / 4 * 16;
  return stored_weights((group * words + word) * column_quads() + min(quad, column_quads() - 1));
}

// Does nothing past the last row or column.
[ForceInline]
void finish(Batch group, int row, int quad, Sums sums, Columns columns, float4 residual) {
  store_sums(columns_at(place_of_row(launch.output, row), group, quad), sums, columns, residual,
             (row < launch.rows) & (quad < column_quads()));
}
