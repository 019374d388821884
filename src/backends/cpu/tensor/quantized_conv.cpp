// work::QuantizedConv. Inputs and weights are shorts without their zero points, or bytes where the processor
// multiplies those exactly. A step of the depth takes a word of four bytes. A depthwise filter has no two
// inputs for one word, so it is multiplied in floats, which hold its sums exactly.
#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/cpu/tensor/tile_multiplier.h"

namespace mf::cpu {
namespace {

// A filter's weights, less their zero points.
class CentredWeights {
 public:
  explicit CentredWeights(const work::QuantizedConv& conv)
      : weights_(*conv.filter.weights), zeros_(conv.weight_zeros) {
    const size_t size = weights_.bytes.size() / weights_.shape[0];
    for (size_t channel = 0; channel * size < weights_.bytes.size(); ++channel) {
      int64_t magnitude = 0;
      for (size_t i = 0; i < size; ++i) {
        const int weight = at(channel, channel * size + i);
        magnitude += std::abs(weight);
        least_ = std::min(least_, weight);
        most_ = std::max(most_, weight);
      }
      largest_sum_ = std::max(largest_sum_, magnitude * UINT8_MAX);
    }
  }

  [[nodiscard]] int at(size_t channel, size_t index) const {
    const uint8_t offset = unsigned_offset(weights_.type);
    return (std::to_integer<int>(weights_.bytes[index]) ^ offset) - offset -
           (zeros_.empty() ? 0 : zeros_[channel]);
  }
  [[nodiscard]] bool lie_within(int low, int high) const { return least_ >= low && most_ <= high; }
  [[nodiscard]] bool sums_fit(int bits) const { return largest_sum_ < int64_t{1} << (bits - 1); }

 private:
  const Tensor& weights_;
  const std::vector<int32_t>& zeros_;
  int least_ = 0;
  int most_ = 0;
  int64_t largest_sum_ = 0;
};

ConvInput choose_input(const work::QuantizedConv& conv, const CentredWeights& weights, const TensorStep& step,
                       const Primitives& primitives) {
  ConvInput input{.form = ConvInput::kShorts, .upsamples = conv.upsamples, .zero = conv.input_zero};
  // kIntegerFloat leaves 23 bits.
  if (is_depthwise(conv.filter) && weights.sums_fit(23))
    return {.form = ConvInput::kFloats, .is_depthwise = true, .zero = conv.input_zero};
  if (primitives.multiply_bytes != nullptr && weights.lie_within(INT8_MIN, INT8_MAX))
    input.form = ConvInput::kBytes;

  const bool fits_winograd =
      weights.lie_within(-kLargestTileWeight, kLargestTileWeight) && weights.sums_fit(32 - kTileSumShift);
  for (const TileForm form : {TileForm::kUpsampledShorts, TileForm::kShorts}) {
    if ((form == TileForm::kShorts && !fits_winograd) ||
        !tiles_pay(form, conv.filter, input, step, primitives))
      continue;
    input.form = ConvInput::kShorts;
    input.tiles = form;
    break;
  }
  return input;
}

// What a panel needs beside its weights.
struct PanelConstants {
  PanelRescale rescale;
  float start[kMaxPanelColumns];
  const uint8_t* tables[kMaxPanelColumns];
};

class QuantizedConvKernel final : public TensorKernel {
 public:
  QuantizedConvKernel(const work::QuantizedConv& conv, const KernelSetup& setup)
      : TensorKernel(setup),
        conv_(conv),
        centred_(conv),
        input_(choose_input(conv, centred_, step_, primitives_)),
        tiling_(conv.filter, input_, setup, scratch_),
        constants_(held_.add<PanelConstants>(tiling_.panels().size())) {
    if (input_.tiles) {
      tiles_.emplace(*input_.tiles, tiling_, primitives_, held_, scratch_);
    } else {
      steps_ = tiling_.wide_steps();
      weights_ = held_.add<float>(tiling_.padded_columns() * steps_.offsets.size());
    }
    sums_ = scratch_.add<float>(size_t{kMaxPanelColumns} *
                                round_up(tiles_ ? tiling_.most_pixels() : kEpilogueRows, kRescaledRows));
  }

  void pack(std::byte* held, Team& /*team*/) const override {
    for (size_t index = 0; index < tiling_.panels().size(); ++index) {
      const ConvPanel& panel = tiling_.panels()[index];
      PanelConstants& constants = constants_.in(held)[index];
      describe_columns(panel, constants);
      if (tiles_) {
        pack_tiles(panel, held);
      } else {
        pack_words(panel, constants, held);
      }
    }
  }

  void run(const TensorRun& run) const override {
    constexpr double kRescaleCycles = 6;
    const double cycles = (steps() / 2 + tiling_.sums() * kRescaleCycles) / primitives_.lanes;
    tiling_.for_each_item(run, cycles, [&](const ConvItem& item, std::byte* scratch) {
      const PanelConstants& constants = constants_.in(run.held)[item.panel];
      if (!tiles_) return convolve(item, constants, run.held, scratch);
      tiles_->run(item, constants.start, sums_.in(scratch), run.held, scratch);
      finish(constants, item.output, scratch);
    });
  }

  [[nodiscard]] std::string name() const override {
    return text(input_.is_depthwise ? "int8 depthwise" : "int8 conv",
                input_.tiles == TileForm::kShorts ? "+winograd" : "",
                tiling_.fold() > 1 ? text("+fold", tiling_.fold()) : "", conv_.upsamples ? "+upsample" : "",
                conv_.tables.empty() ? "" : "+table");
  }
  [[nodiscard]] double flops() const override { return 2 * steps() * input_.step_elements(); }

 private:
  [[nodiscard]] double steps() const {
    return tiles_ ? tiles_->steps() : tiling_.sums() * static_cast<double>(steps_.offsets.size());
  }

  void convolve(const ConvItem& item, const PanelConstants& constants, std::byte* held,
                std::byte* scratch) const {
    const auto multiply = input_.is_depthwise                ? primitives_.multiply_depthwise
                          : input_.form == ConvInput::kBytes ? primitives_.multiply_bytes
                                                             : primitives_.multiply_shorts;
    const ConvPanel& panel = tiling_.panels()[item.panel];
    const int count = item.output.count;
    const float* weights = weights_.in(held) + panel.padded_first * steps_.offsets.size();
    const auto panel_bytes = static_cast<ptrdiff_t>(steps_.offsets.size() * panel.width * sizeof(float));
    Product product{.input = item.input,
                    .steps = steps_.offsets.data(),
                    .depth = static_cast<int>(steps_.offsets.size()),
                    .columns = panel.width,
                    .weights = weights,
                    .start = constants.start,
                    .output = rows_in_scratch(sums_.in(scratch), count, panel.width, panel.width),
                    .ahead = reinterpret_cast<const std::byte*>(weights) + panel_bytes,
                    .ahead_bytes = ceil_div<ptrdiff_t>(panel_bytes, ceil_div(count, kEpilogueRows)),
                    .fetcher = item.fetcher};
    for (int first = 0; first < count; first += kEpilogueRows, product.ahead += product.ahead_bytes) {
      product.rows = item.rows + first;
      product.count = std::min(kEpilogueRows, count - first);
      multiply(product);
      finish(constants, item.output.part(first, product.count), scratch);
    }
  }

  void finish(const PanelConstants& constants, const Rows& output, std::byte* scratch) const {
    const int width = round_up(output.columns, primitives_.lanes);
    primitives_.rescale({conv_.rescale ? &*conv_.rescale : nullptr, &constants.rescale, sums_.in(scratch),
                         output.count, width});
    const Rows results{reinterpret_cast<std::byte*>(sums_.in(scratch)), output.type, output.count,
                       output.columns, width};
    if (conv_.tables.empty()) return primitives_.copy_bytes(results, output, 0);
    int first = 0;
    for (; first + 8 <= output.columns; first += 8) look_up<8>(constants, first, results, output);
    for (; first < output.columns; ++first) look_up<1>(constants, first, results, output);
  }

  // As many columns at a time as there are registers for their tables.
  template <int kColumns>
  static void look_up(const PanelConstants& constants, int first, const Rows from, const Rows to) {
    std::array<const uint8_t*, kColumns> tables;
    std::copy_n(constants.tables + first, kColumns, tables.begin());
    const uint8_t* bytes = reinterpret_cast<const uint8_t*>(from.data) + first;
    for (int row = 0; row < to.count; ++row, bytes += from.row_stride) {
      uint8_t* entries = reinterpret_cast<uint8_t*>(to.data) + to.offsets[row] + first;
      for (int i = 0; i < kColumns; ++i) entries[i] = tables[i][bytes[i]];
    }
  }

  void pack_tiles(const ConvPanel& panel, std::byte* held) const {
    tiles_->pack(panel, held, [&](size_t output, int input) {
      TileMultiplier::Taps taps;
      for (size_t i = 0; i < taps.size(); ++i)
        taps[i] =
            static_cast<float>(centred_.at(output, (output * taps.size() + i) * panel.channels + input));
      return taps;
    });
  }

  // Floats and bytes keep the input's zero point, which the bias then takes out.
  void pack_words(const ConvPanel& panel, PanelConstants& constants, std::byte* held) const {
    float* weights = weights_.in(held) + panel.padded_first * steps_.offsets.size();
    std::fill_n(weights, steps_.offsets.size() * panel.width, 0.0F);
    int kept_zero = input_.form == ConvInput::kShorts ? 0 : conv_.input_zero;
    if (input_.form == ConvInput::kBytes) kept_zero += unsigned_offset(step_.inputs[0].type);
    std::vector<int32_t> indices;
    for (int column = 0; column < panel.columns; ++column) {
      const int channel = tiling_.channel_of(panel.first + column);
      tiling_.list_weights(panel.first + column, indices);
      int64_t total = 0;
      for (size_t k = 0; k < indices.size(); ++k) {
        if (indices[k] < 0) continue;
        const int weight = centred_.at(channel, indices[k]);
        total += weight;
        const WideSteps::Place place = steps_.places[k];
        put_weight(weight, place.element, weights + ptrdiff_t{place.step} * panel.width + column);
      }
      constants.start[column] = input_.form == ConvInput::kFloats ? kIntegerFloat : 0;
      int32_t& bias = constants.rescale.bias[column];
      bias = static_cast<int32_t>(bias - kept_zero * total - std::bit_cast<int32_t>(constants.start[column]));
    }
  }

  void put_weight(int weight, size_t element, float* word) const {
    const auto put = [&](auto value) {
      std::memcpy(reinterpret_cast<std::byte*>(word) + element * sizeof(value), &value, sizeof(value));
    };
    switch (input_.form) {
      case ConvInput::kFloats: return put(static_cast<float>(weight));
      case ConvInput::kShorts: return put(static_cast<int16_t>(weight));
      case ConvInput::kBytes: return put(static_cast<int8_t>(weight));
    }
  }

  void describe_columns(const ConvPanel& panel, PanelConstants& constants) const {
    constexpr int kLeastLongShift = 33;
    constants = {.rescale = {.has_long_shifts = true}};
    PanelRescale& columns = constants.rescale;
    std::ranges::fill(columns.shifts, kLeastLongShift);
    for (int column = 0; column < panel.columns; ++column) {
      const int channel = tiling_.channel_of(panel.first + column);
      if (!conv_.bias.empty()) columns.bias[column] = conv_.bias[channel];
      if (!conv_.rescale) continue;
      const op::Rescale& rescale = *conv_.rescale;
      columns.zeros[column] = rescale.zeros[channel];
      if (!conv_.tables.empty()) constants.tables[column] = conv_.tables[conv_.table_of[channel]].data();
      if (rescale.scales.empty()) {
        columns.multipliers[column] = rescale.multipliers[channel];
        columns.shifts[column] = rescale.shifts[channel];
        columns.has_long_shifts = columns.has_long_shifts && rescale.shifts[channel] >= kLeastLongShift;
      } else {
        columns.scales[column] = rescale.scales[channel];
      }
    }
  }

  const work::QuantizedConv& conv_;
  CentredWeights centred_;
  ConvInput input_;
  ConvTiling tiling_;
  Slot<PanelConstants> constants_;
  std::optional<TileMultiplier> tiles_;
  // These two are for the direct form.
  WideSteps steps_;
  Slot<float> weights_;
  Slot<float> sums_;
};

}  // namespace

KernelPointer make_kernel(const work::QuantizedConv& conv, const KernelSetup& setup) {
  return std::make_unique<QuantizedConvKernel>(conv, setup);
}

}  // namespace mf::cpu
