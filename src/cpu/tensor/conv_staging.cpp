// What ConvTiling does in a run: it lists a tile's rows, and copies its patch.
#include <algorithm>
#include <cstring>

#include "cpu/tensor/conv_tiling.h"

namespace mf::cpu {
namespace {

// Turns signed bytes into unsigned ones that are 128 more.
uint8_t flip_for(ElementType type) { return type == ElementType::kInt8 ? 0x80 : 0; }

}  // namespace

ConvItem ConvTiling::prepare(const TensorRun& run, int index, int panel_index, std::byte* scratch) const {
  const ConvPanel& panel = panels_[panel_index];
  const bool has_residual = step_.inputs.size() > 1;
  Staged& staged = *staged_.in(scratch);
  Tile& tile = staged.tile;
  if (staged.index != index) {
    const Tile before = tile;
    tile = {.batch = index / x_.tiles() / y_.tiles(),
            .y = index / x_.tiles() % y_.tiles() * y_.tile,
            .x = index % x_.tiles() * x_.tile};
    tile.height = std::min(y_.tile, y_.extent - tile.y);
    tile.width = std::min(x_.tile, x_.extent - tile.x);
    staged.index = index;
    staged.first_channel = -1;
    if (tile.height != before.height || tile.width != before.width) {
      list_rows(tile, row_pitch_ * (y_.is_unrolled ? y_.taps : y_.stride),
                pixel_pitch_ * (x_.is_unrolled ? x_.taps : x_.stride), input_rows_.in(scratch));
      list_rows(tile, output_strides_[1], output_strides_[2], output_rows_.in(scratch));
      if (has_residual)
        list_rows(tile, residual_strides_[1], residual_strides_[2], residual_rows_.in(scratch));
    }
  }

  const auto rows_of = [&](const Operand& operand, std::byte* data, const Strides& strides,
                           const int32_t* offsets) {
    const Rows rows{data, operand.type, tile.height * ceil_div(tile.width, fold_), panel.columns, 0,
                    1,    offsets};
    return rows.moved(tile.batch * strides[0] + tile.y * strides[1] + tile.x * strides[2] + panel.first);
  };
  ConvItem item{.panel = panel_index,
                .input = patch_.in(scratch),
                .rows = input_rows_.in(scratch),
                .output = rows_of(step_.output, run.output, output_strides_, output_rows_.in(scratch))};
  if (has_residual)
    item.residual = rows_of(step_.inputs[1], run.inputs[1], residual_strides_, residual_rows_.in(scratch));

  const Rows source = Rows{run.inputs[0], step_.inputs[0].type, 0, panel.channels, source_strides_[2]}.moved(
      tile.batch * source_strides_[0] + panel.first_channel);
  if (reads_in_place_) {
    item.input = source.moved(y_.source(tile.y, 0) * row_pitch_ + x_.source(tile.x, 0) * pixel_pitch_).data;
  } else if (staged.first_channel != panel.first_channel) {
    staged.first_channel = panel.first_channel;
    stage(source, tile, scratch);
  }
  return item;
}

void ConvTiling::list_rows(const Tile& tile, ptrdiff_t row_stride, ptrdiff_t pixel_stride,
                           int32_t* offsets) const {
  const int units = ceil_div(tile.width, fold_);
  for (int y = 0; y < tile.height; ++y) {
    for (int unit = 0; unit < units; ++unit)
      *offsets++ =
          static_cast<int32_t>(y * row_stride + std::min(unit * fold_, tile.width - fold_) * pixel_stride);
  }
}

// `source` has one image's channels, and the stride of its pixels.
void ConvTiling::stage(const Rows& source, const Tile& tile, std::byte* scratch) const {
  const ptrdiff_t element_bytes = input_.is_bytes ? 1 : sizeof(float);
  const ptrdiff_t pixel_bytes = pixel_pitch_ * element_bytes;
  const int scale = input_.upsamples ? 2 : 1;
  const int columns = x_.patch(tile.width);
  const auto is_inside = [&](int column) {
    const int64_t x = x_.source(tile.x, column);
    return x >= 0 && x < x_.source_extent;
  };

  // Columns [first, end) are copied. In an unrolled patch, some of those may be padding too.
  int first = 0;
  int end = columns;
  while (first < end && !is_inside(first)) ++first;
  while (first < end && !is_inside(end - 1)) --end;
  Rows line = source;
  line.count = end - first;
  if (x_.is_unrolled || input_.upsamples) {
    int32_t* offsets = source_columns_.in(scratch);
    for (int column = first; column < end; ++column) {
      offsets[column - first] =
          is_inside(column)
              ? static_cast<int32_t>((x_.source(tile.x, column) >> (scale - 1)) * source.row_stride)
              : 0;
    }
    line.offsets = offsets;
  } else if (first < end) {
    line = line.moved(x_.source(tile.x, first) * source.row_stride);
  }

  std::byte* to = patch_.in(scratch);
  for (int row = 0; row < y_.patch(tile.height); ++row, to += row_pitch_ * element_bytes) {
    const int64_t y = y_.source(tile.y, row);
    if (y < 0 || y >= y_.source_extent || first == end) {
      pad(to, columns);
      continue;
    }
    if (input_.upsamples && row > 0 && y % 2 == 1 && y_.source(tile.y, row - 1) == y - 1) {
      std::memcpy(to, to - row_pitch_ * element_bytes, columns * pixel_bytes);
      continue;
    }
    const Rows from = line.moved(y / scale * source_strides_[1]);
    if (input_.is_bytes) {
      primitives_.copy_bytes(from, to + first * pixel_bytes, pixel_pitch_, flip_for(from.type));
    } else {
      primitives_.load(from, reinterpret_cast<float*>(to + first * pixel_bytes), pixel_pitch_);
    }
    if (first > 0) pad(to, first);
    if (end < columns) pad(to + end * pixel_bytes, columns - end);
    if (!x_.is_unrolled || !x_.is_padded()) continue;
    for (int column = first; column < end; ++column)
      if (!is_inside(column)) pad(to + column * pixel_bytes, 1);
  }
}

void ConvTiling::pad(std::byte* pixels, int count) const {
  const ptrdiff_t elements = count * pixel_pitch_;
  if (input_.is_bytes) {
    std::memset(pixels, static_cast<uint8_t>(input_.padding) ^ flip_for(step_.inputs[0].type), elements);
  } else if (input_.padding == 0) {
    std::memset(pixels, 0, elements * sizeof(float));
  } else {
    std::fill_n(reinterpret_cast<float*>(pixels), elements, static_cast<float>(input_.padding));
  }
}

}  // namespace mf::cpu
