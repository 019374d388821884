// work::QuantizedConv. Inputs are made unsigned and weights signed, and the zero points move into the bias.
// The depth is counted in words of four bytes. A depthwise filter has no four inputs for one word, so it is
// multiplied in floats, which hold its sums exactly.
#include <algorithm>
#include <bit>

#include "cpu/tensor/conv_tiling.h"

namespace mf::cpu {
namespace {

constexpr int kWordBytes = 4;
// Each product is at most 255 x 255, and a float is exact up to 2^24.
constexpr int kMostFloatTaps = 256;

bool multiplies_floats(const work::Filter& filter) {
  return is_depthwise(filter) && filter.weights->shape[1] * filter.weights->shape[2] <= kMostFloatTaps;
}

class QuantizedConvKernel final : public TensorKernel {
 public:
  QuantizedConvKernel(const work::QuantizedConv& conv, const TensorStep& step, const Primitives& primitives)
      : TensorKernel(step, primitives),
        conv_(conv),
        in_floats_(multiplies_floats(conv.filter)),
        tiling_(conv.filter,
                {.is_bytes = !in_floats_,
                 .is_depthwise = in_floats_,
                 .upsamples = conv.upsamples,
                 .padding = conv.input_zero},
                step, primitives, scratch_) {
    if (in_floats_) {
      steps_ = tiling_.steps();
    } else {
      list_words();
      needs_totals_ = !weights_fit_bytes();
    }
    size_t columns = 0;
    for (const ConvPanel& panel : tiling_.panels()) {
      first_columns_.push_back(columns);
      columns += panel.width;
    }
    rescales_ = held_.add<PanelRescale>(first_columns_.size());
    tables_ = held_.add<int32_t>(conv.tables.size() * 256);
    ones_ = held_.add<float>(needs_totals_ ? steps_.size() * kMaxLanes : 0);
    weights_ = held_.add<float>(columns * steps_.size());
  }

  void pack(std::byte* held, Team& /*team*/) const override {
    int32_t* entries = tables_.in(held);
    for (const std::array<uint8_t, 256>& table : conv_.tables)
      entries = std::ranges::copy(table, entries).out;
    for (size_t panel = 0; panel < first_columns_.size(); ++panel) pack_panel(panel, held);
    if (!needs_totals_) return;
    std::fill_n(ones_.in(held), steps_.size() * primitives_.lanes, 0.0F);
    for (int lane = 0; lane < primitives_.lanes; ++lane)
      for (size_t k = 0; k < places_.size(); ++k) byte_at(ones_.in(held), primitives_.lanes, k, lane) = 1;
  }

  void run(const TensorRun& run) const override {
    const double cycles = tiling_.sums() / primitives_.lanes * (static_cast<double>(steps_.size()) / 2 + 6);
    tiling_.for_each_item(
        run, cycles, [&](const ConvItem& item, std::byte* scratch) { convolve(item, run.held, scratch); });
  }

  [[nodiscard]] std::string name() const override {
    return text(in_floats_ ? "int8 depthwise" : "int8 conv",
                tiling_.fold() > 1 ? text("+fold", tiling_.fold()) : "", conv_.upsamples ? "+upsample" : "",
                conv_.tables.empty() ? "" : "+table");
  }
  [[nodiscard]] double flops() const override {
    return 2 * tiling_.sums() * static_cast<double>(steps_.size()) * (in_floats_ ? 1 : kWordBytes);
  }

 private:
  void convolve(const ConvItem& item, std::byte* held, std::byte* scratch) const {
    alignas(kCacheLineBytes) static constexpr std::array<float, kMaxPanelColumns> kZeros{};
    const int width = tiling_.panels()[item.panel].width;
    const int count = item.output.count;
    const float* weights = weights_.in(held) + first_columns_[item.panel] * steps_.size();
    const auto panel_bytes = static_cast<ptrdiff_t>(steps_.size() * width * sizeof(float));
    Product product{.input = item.input,
                    .steps = steps_.data(),
                    .depth = static_cast<int>(steps_.size()),
                    .columns = width,
                    .weights = weights,
                    .start = kZeros.data(),
                    .output = rows_in_scratch(sums_.in(scratch), count, width, width),
                    .ahead = reinterpret_cast<const std::byte*>(weights) + panel_bytes,
                    .ahead_bytes = ceil_div<ptrdiff_t>(panel_bytes, ceil_div(count, kEpilogueRows))};
    for (int first = 0; first < count; first += kEpilogueRows, product.ahead += product.ahead_bytes) {
      product.rows = item.rows + first;
      product.count = std::min(kEpilogueRows, count - first);
      (in_floats_ ? primitives_.multiply_depthwise : primitives_.multiply_bytes)(product);
      if (needs_totals_) {
        Product totals = product;
        totals.columns = primitives_.lanes;
        totals.weights = ones_.in(held);
        totals.output = rows_in_scratch(totals_.in(scratch), count, totals.columns, totals.columns);
        primitives_.multiply_bytes(totals);
      }
      primitives_.rescale({.rescale = conv_.rescale ? &*conv_.rescale : nullptr,
                           .panel = rescales_.in(held) + item.panel,
                           .sums = sums_.in(scratch),
                           .sums_are_floats = in_floats_,
                           .input_totals = needs_totals_ ? totals_.in(scratch) : nullptr,
                           .tables = conv_.tables.empty() ? nullptr : tables_.in(held),
                           .output = item.output.part(first, product.count)});
    }
  }

  // Covers the depth with words. The last of a run of bytes moves back rather than read past its end.
  void list_words() {
    const std::vector<int32_t>& offsets = tiling_.steps();
    for (size_t first = 0, end = 1; first < offsets.size(); first = end++) {
      while (end < offsets.size() && offsets[end] == offsets[end - 1] + 1) ++end;
      const int length = static_cast<int>(end - first);
      for (int i = 0; i < length; ++i) {
        if (i % kWordBytes == 0)
          steps_.push_back(offsets[first] + std::max(std::min(i, length - kWordBytes), 0));
        places_.push_back(static_cast<int>(steps_.size() - 1) * kWordBytes + offsets[first] + i -
                          steps_.back());
      }
    }
  }

  [[nodiscard]] int weight(size_t index) const {
    const Tensor& weights = *conv_.filter.weights;
    const auto byte = std::to_integer<uint8_t>(weights.bytes[index]);
    return weights.type == ElementType::kInt8 ? int{std::bit_cast<int8_t>(byte)} : int{byte};
  }
  [[nodiscard]] int weight_zero(size_t channel) const {
    return conv_.weight_zeros.empty() ? 0 : conv_.weight_zeros[channel];
  }

  // Whether they still do less their zero points.
  [[nodiscard]] bool weights_fit_bytes() const {
    const Tensor& weights = *conv_.filter.weights;
    const size_t size = weights.bytes.size() / weights.shape[0];
    for (size_t channel = 0, index = 0; index < weights.bytes.size(); ++channel)
      for (size_t i = 0; i < size; ++i)
        if (!std::in_range<int8_t>(weight(index++) - weight_zero(channel))) return false;
    return true;
  }

  [[nodiscard]] int8_t& byte_at(float* panel, int width, size_t k, int column) const {
    return reinterpret_cast<int8_t*>(panel + ptrdiff_t{places_[k] / kWordBytes} * width +
                                     column)[places_[k] % kWordBytes];
  }

  void pack_panel(size_t index, std::byte* held) const {
    const ConvPanel& panel = tiling_.panels()[index];
    float* weights = weights_.in(held) + first_columns_[index] * steps_.size();
    std::fill_n(weights, steps_.size() * panel.width, 0.0F);
    PanelRescale& rescale = rescales_.in(held)[index];
    rescale = {};
    std::ranges::fill(rescale.shifts, 32);
    const int input_zero =
        conv_.input_zero + (!in_floats_ && step_.inputs[0].type == ElementType::kInt8 ? 128 : 0);
    std::vector<int32_t> indices;
    for (int column = 0; column < panel.columns; ++column) {
      const int channel = tiling_.channel_of(panel.first + column);
      // What is left of the zero point when the weights are only made signed.
      const int rest =
          needs_totals_ ? weight_zero(channel) - (conv_.filter.weights->type == ElementType::kUint8 ? 128 : 0)
                        : 0;
      tiling_.list_weights(panel.first + column, indices);
      int64_t total = 0;
      for (size_t k = 0; k < indices.size(); ++k) {
        const int value = indices[k] < 0 ? 0 : weight(indices[k]) - weight_zero(channel);
        total += value;
        if (in_floats_) {
          weights[k * panel.width + column] = static_cast<float>(value);
        } else {
          byte_at(weights, panel.width, k, column) = static_cast<int8_t>(value + rest);
        }
      }
      rescale.bias[column] =
          static_cast<int32_t>((conv_.bias.empty() ? 0 : conv_.bias[channel]) - input_zero * total);
      rescale.weight_zeros[column] = rest;
      describe_rescale(channel, column, rescale);
    }
  }

  void describe_rescale(int channel, int column, PanelRescale& panel) const {
    if (!conv_.rescale) return;
    const op::Rescale& rescale = *conv_.rescale;
    panel.zeros[column] = rescale.zeros[channel];
    if (!conv_.tables.empty()) panel.tables[column] = conv_.table_of[channel];
    if (rescale.scales.empty()) {
      panel.multipliers[column] = rescale.multipliers[channel];
      panel.shifts[column] = rescale.shifts[channel];
    } else {
      panel.scales[column] = rescale.scales[channel];
    }
  }

  const work::QuantizedConv& conv_;
  bool in_floats_;
  ConvTiling tiling_;
  // Weights that do not fit a byte without their zero points keep them, and each row's inputs are summed to
  // take them out afterwards.
  bool needs_totals_ = false;
  std::vector<int32_t> steps_;
  std::vector<int> places_;  // For each position of the depth, its byte among those of the words.
  std::vector<size_t> first_columns_;
  Slot<PanelRescale> rescales_;
  Slot<int32_t> tables_;
  Slot<float> ones_;
  Slot<float> weights_;
  Slot<float> sums_ = scratch_.add<float>(kEpilogueRows * kMaxPanelColumns);
  Slot<float> totals_ = scratch_.add<float>(kEpilogueRows * kMaxLanes);
};

}  // namespace

KernelPointer make_kernel(const work::QuantizedConv& conv, const TensorStep& step,
                          const Primitives& primitives) {
  return std::make_unique<QuantizedConvKernel>(conv, step, primitives);
}

}  // namespace mf::cpu
