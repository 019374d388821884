// What ConvTiling does in a run: it lists a tile's rows, and copies its patch.
#include <algorithm>
#include <cstring>

#include "backends/cpu/tensor/conv_tiling.h"

namespace mf::cpu {

ConvItem ConvTiling::prepare(const TensorRun& run, int index, int panel_index, std::byte* scratch) const {
  const ConvPanel& panel = panels_[panel_index];
  const bool has_residual = step_.inputs.size() > 1;
  Staged& staged = *staged_.in(scratch);
  Tile& tile = staged.tile;
  if (staged.index != index) {
    const Tile before = in_pixels(tile);
    tile = locate(index);
    if (fetches_source_ || fetches_output_) staged.next = locate(index + 1);
    staged.index = index;
    staged.first_channel = -1;
    if (in_pixels(tile).height != before.height || in_pixels(tile).width != before.width) {
      list_rows(tile, row_pitch_ * (y_.is_unrolled ? y_.taps : y_.stride),
                pixel_pitch_ * (x_.is_unrolled ? x_.taps : x_.stride), input_rows_.in(scratch));
      list_rows(in_pixels(tile), output_strides_[1], output_strides_[2], output_rows_.in(scratch));
      if (has_residual)
        list_rows(in_pixels(tile), residual_strides_[1], residual_strides_[2], residual_rows_.in(scratch));
    }
  }

  const Tile pixels = in_pixels(tile);
  const int count = fold_ == 1 ? pixels.height * pixels.width : tile.height * ceil_div(tile.width, fold_);
  const auto rows_of = [&](const Operand& operand, std::byte* data, const Strides& strides,
                           const int32_t* offsets) {
    const Rows rows{data, operand.type, count, panel.columns, 0, 1, offsets};
    return rows.moved(tile.batch * strides[0] + pixels.y * strides[1] + pixels.x * strides[2] + panel.first);
  };
  ConvItem item{.panel = panel_index,
                .height = pixels.height,
                .width = pixels.width,
                .input = patch_.in(scratch),
                .rows = input_rows_.in(scratch),
                .output = rows_of(step_.output, run.output, output_strides_, output_rows_.in(scratch))};
  if (has_residual)
    item.residual = rows_of(step_.inputs[1], run.inputs[1], residual_strides_, residual_rows_.in(scratch));

  const Rows source =
      Rows{run.inputs[0], step_.inputs[0].type, 0, panel.channels, source_strides_[2], channel_stride_}.moved(
          tile.batch * source_strides_[0] + panel.first_channel * channel_stride_);
  if (reads_in_place_) {
    item.input = source.moved(y_.source(tile.y, 0) * row_pitch_ + x_.source(tile.x, 0) * pixel_pitch_).data;
  } else if (staged.first_channel != panel.first_channel) {
    staged.first_channel = panel.first_channel;
    stage(source, tile, scratch);
    item.is_new_patch = true;
  }
  if (fetches_source_ || fetches_output_) item.fetcher = plan_fetches(run, panel_index, staged);
  if (input_.is_depthwise) item.input += (panel.first - panel.first_channel) * sizeof(float);
  return item;
}

// Each panel fetches a part of the next tile. Winograd's products end before anything is written, so the
// first panel has the time to fetch its own tile's output instead.
Fetcher* ConvTiling::plan_fetches(const TensorRun& run, int panel, Staged& staged) const {
  if (staged.next.batch == batches_) return nullptr;
  staged.fetcher = {};
  const auto add = [&](const Operand& operand, const std::byte* data, const Strides& strides,
                       const Tile& tile, ptrdiff_t part, ptrdiff_t parts) {
    const auto size = static_cast<ptrdiff_t>(size_of(operand.type));
    const ptrdiff_t bytes = tile.width * strides[2] * size / parts;
    const ptrdiff_t corner = tile.batch * strides[0] + tile.y * strides[1] + tile.x * strides[2];
    staged.fetcher.add({data + corner * size + part * bytes, tile.height, bytes, strides[1] * size});
  };
  const ptrdiff_t panels = std::ssize(panels_);
  if (fetches_source_)
    add(step_.inputs[0], run.inputs[0], source_strides_, source_of(staged.next), panel, panels);
  if (fetches_output_ && (!input_.tiles || panel == 0)) {
    const Tile tile = input_.tiles ? in_pixels(staged.tile) : staged.next;
    const ptrdiff_t parts = input_.tiles ? 1 : panels;
    add(step_.output, run.output, output_strides_, tile, panel, parts);
    if (step_.inputs.size() > 1) add(step_.inputs[1], run.inputs[1], residual_strides_, tile, panel, parts);
  }
  const int rows = staged.tile.height * ceil_div(staged.tile.width, fold_);
  staged.fetcher.spread_over(input_.tiles ? rows * y_.taps * x_.taps : rows);
  return &staged.fetcher;
}

// About the pixels that a tile reads.
ConvTiling::Tile ConvTiling::source_of(const Tile& tile) const {
  const auto nearest = [](const Axis& axis, int first, int index) {
    return static_cast<int>(
        axis.picked(std::clamp<int64_t>(axis.source(first, index), 0, axis.source_extent - 1)));
  };
  const int rows = y_.patch(tile.height);
  const int columns = x_.patch(tile.width);
  Tile part{tile.batch, nearest(y_, tile.y, 0), nearest(x_, tile.x, 0)};
  part.height = std::min(nearest(y_, tile.y, rows - 1) + 1 - part.y, rows);
  part.width = std::min(nearest(x_, tile.x, columns - 1) + 1 - part.x, columns);
  return part;
}

ConvTiling::Tile ConvTiling::locate(int index) const {
  const int line = index / x_.tiles();
  Tile tile{.batch = line / y_.tiles(), .y = line % y_.tiles() * y_.tile, .x = index % x_.tiles() * x_.tile};
  tile.height = std::min(y_.tile, y_.extent - tile.y);
  tile.width = std::min(x_.tile, x_.extent - tile.x);
  return tile;
}

ConvTiling::Tile ConvTiling::in_pixels(const Tile& tile) const {
  if (side_ == 1) return tile;
  return {tile.batch, tile.y * side_, tile.x * side_,
          std::min(tile.height * side_, static_cast<int>(step_.shape[1]) - tile.y * side_),
          std::min(tile.width * side_, static_cast<int>(step_.shape[2]) - tile.x * side_)};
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
  const ptrdiff_t element_bytes = input_.element_bytes();
  const ptrdiff_t pixel_bytes = pixel_pitch_ * element_bytes;
  const int columns = x_.patch(tile.width);
  const auto is_inside = [&](int column) { return x_.has(x_.source(tile.x, column)); };

  // Columns [first, end) are copied. In an unrolled patch, some of those may be padding too.
  int first = 0;
  int end = columns;
  while (first < end && !is_inside(first)) ++first;
  while (first < end && !is_inside(end - 1)) --end;
  Rows line = source;
  line.count = end - first;
  if (x_.is_unrolled || !x_.picks.empty()) {
    int32_t* offsets = source_columns_.in(scratch);
    for (int i = 0; i < line.count; ++i) {
      const int64_t x = x_.source(tile.x, first + i);
      offsets[i] = x_.has(x) ? static_cast<int32_t>(x_.picked(x) * source.row_stride) : 0;
      if (offsets[i] != offsets[0] + i * source.row_stride) line.offsets = offsets;
    }
  }
  if (line.offsets == nullptr && first < end)
    line = line.moved(x_.picked(x_.source(tile.x, first)) * source.row_stride);

  std::byte* to = patch_.in(scratch);
  int64_t before = -1;
  for (int row = 0; row < y_.patch(tile.height); ++row, to += row_pitch_ * element_bytes) {
    const int64_t position = y_.source(tile.y, row);
    const int64_t y = y_.has(position) && first < end ? y_.picked(position) : -1;
    const bool repeats = std::exchange(before, y) == y;
    if (y < 0) {
      pad(to, columns);
      continue;
    }
    if (repeats) {
      std::memcpy(to, to - row_pitch_ * element_bytes, columns * pixel_bytes);
      continue;
    }
    copy_line(line.moved(y * source_strides_[1]), to + first * pixel_bytes);
    if (first > 0) pad(to, first);
    if (end < columns) pad(to + end * pixel_bytes, columns - end);
    if (!x_.is_unrolled || !x_.is_padded()) continue;
    for (int column = first; column < end; ++column)
      if (!is_inside(column)) pad(to + column * pixel_bytes, 1);
  }
}

void ConvTiling::copy_line(const Rows& from, std::byte* to) const {
  switch (input_.form) {
    case ConvInput::kFloats: return primitives_.load(from, reinterpret_cast<float*>(to), pixel_pitch_);
    case ConvInput::kShorts:
      return primitives_.widen_bytes(from, reinterpret_cast<int16_t*>(to), pixel_pitch_, input_.zero);
    case ConvInput::kBytes:
      return primitives_.copy_bytes(from, {to, from.type, from.count, from.columns, pixel_pitch_},
                                    unsigned_offset(from.type));
  }
}

void ConvTiling::pad(std::byte* pixels, int count) const {
  const ptrdiff_t elements = count * pixel_pitch_;
  if (input_.form == ConvInput::kBytes) {
    std::memset(pixels, input_.zero + unsigned_offset(step_.inputs[0].type), elements);
  } else if (input_.form == ConvInput::kShorts || input_.zero == 0) {
    std::memset(pixels, 0, elements * input_.element_bytes());
  } else {
    std::fill_n(reinterpret_cast<float*>(pixels), elements, static_cast<float>(input_.zero));
  }
}

}  // namespace mf::cpu
