// work::Conv, in the form that suits it.
#include <algorithm>
#include <cmath>

#include "backends/cpu/tensor/depthwise.h"
#include "backends/cpu/tensor/direct_sums.h"
#include "backends/cpu/tensor/tile_multiplier.h"

namespace mf::cpu {
namespace {

// Weights are held as [panel][depth][the panel's columns], in their own type.
class ConvKernel final : public TensorKernel {
 public:
  // With a `sparse_depth`, its products are sparse ones that deep.
  ConvKernel(const work::Conv& conv, const KernelSetup& setup, int sparse_depth = 0)
      : TensorKernel(setup),
        conv_(conv),
        type_(conv.filter.weights->type),
        is_depthwise_(is_depthwise(conv.filter)),
        is_sparse_(sparse_depth > 0),
        tiling_(conv.filter, {.is_depthwise = is_depthwise_, .is_sparse = is_sparse_}, setup, scratch_),
        depth_(static_cast<int>(tiling_.steps().size())),
        multiplier_(conv.epilogue, step_, primitives_, depth_, tiling_.most_rows(), scratch_, sparse_depth) {
    const size_t columns = tiling_.padded_columns();
    bias_ = held_.add<float>(columns);
    weights_ = held_.add<std::byte>(columns * depth_ * size_of(type_));
    if (type_ != ElementType::kFloat32)
      widened_ = scratch_.add<float>(multiplier_.block_depth() * multiplier_.most_columns());
    if (tiling_.fold() > 1 || tiling_.repeats_steps() || has_gaps(conv.filter))
      direct_.emplace(conv, tiling_, primitives_, scratch_);
  }

  void pack(std::byte* held, Team& team) const override {
    // Batches must not throw, so each worker's list has its room already.
    std::vector<std::vector<int32_t>> lists(team.workers(), std::vector<int32_t>(depth_));
    team.for_each_batch(static_cast<int>(tiling_.panels().size()), 1, Subnormals::kKeep,
                        [&](const Batch& batch) {
                          if (type_ == ElementType::kFloat32)
                            return pack_panel<uint32_t>(batch.first, lists[batch.worker], held);
                          pack_panel<uint16_t>(batch.first, lists[batch.worker], held);
                        });
  }

  void run(const TensorRun& run) const override {
    const auto multiply = is_depthwise_         ? primitives_.multiply_depthwise
                          : is_sparse_          ? primitives_.multiply_sparse
                          : tiling_.has_pairs() ? primitives_.multiply_pairs
                                                : primitives_.multiply;
    const double cycles = tiling_.sums() / primitives_.lanes * (depth_ / 2.0 + 3);
    tiling_.for_each_item(run, cycles, [&](const ConvItem& item, std::byte* scratch) {
      const ConvPanel& panel = tiling_.panels()[item.panel];
      const size_t column = panel.padded_first;
      Probe probe;
      Product whole{.input = item.input,
                    .rows = item.rows,
                    .count = item.output.count,
                    .columns = panel.columns,
                    .start = bias_.in(run.held) + column,
                    .output = item.output,
                    .residual = item.residual,
                    .fetcher = item.fetcher,
                    .probe = direct_ ? probe.totals.data() : nullptr};
      const auto prepare = [&](Product& product, int first) {
        const Rows block = Rows{weights_.in(run.held), type_, 1, product.depth * panel.width}.moved(
            static_cast<ptrdiff_t>(column * depth_) + ptrdiff_t{first} * panel.width);
        if (type_ != ElementType::kFloat32) primitives_.load(block, widened_.in(scratch), block.columns);
        product.weights = type_ == ElementType::kFloat32 ? block.floats() : widened_.in(scratch);
        product.steps = &tiling_.steps()[first];
        product.ahead = block.moved(block.columns).data;
        product.ahead_bytes = product.ahead - block.data;
      };
      multiplier_.run(multiply, whole, scratch, prepare);
      if (!direct_ || probe.is_finite()) return;
      whole.fetcher = nullptr;
      multiplier_.sum(multiply, whole, scratch, prepare);
      direct_->mend_rows(item, multiplier_.sums(scratch), scratch);
      multiplier_.finish_sums(item.output, item.residual, scratch);
    });
  }

  [[nodiscard]] std::string name() const override {
    return text(is_depthwise_ ? "depthwise" : "conv", is_sparse_ ? "+sparse" : "",
                tiling_.has_pairs() ? "+pairs" : "", tiling_.fold() > 1 ? text("+fold", tiling_.fold()) : "",
                type_ == ElementType::kFloat16 ? "+fp16 weights" : "");
  }
  [[nodiscard]] double flops() const override { return 2 * tiling_.sums() * depth_; }

 private:
  template <class Bits>
  void pack_panel(int index, std::vector<int32_t>& indices, std::byte* held) const {
    const ConvPanel& panel = tiling_.panels()[index];
    const auto* from = reinterpret_cast<const Bits*>(conv_.filter.weights->bytes.data());
    Bits* to = reinterpret_cast<Bits*>(weights_.in(held)) + panel.padded_first * depth_;
    float* bias = bias_.in(held) + panel.padded_first;
    std::fill_n(to, static_cast<size_t>(depth_) * panel.width, 0);
    std::fill_n(bias, panel.width, 0.0F);
    for (int column = 0; column < panel.columns; ++column) {
      if (!conv_.bias.empty()) bias[column] = conv_.bias[tiling_.channel_of(panel.first + column)];
      tiling_.list_weights(panel.first + column, indices);
      for (ptrdiff_t k = 0; k < depth_; ++k) {
        const ptrdiff_t place =
            tiling_.has_pairs() ? (k / 2 * panel.width + column) * 2 + k % 2 : k * panel.width + column;
        if (indices[k] >= 0) to[place] = from[indices[k]];
      }
    }
  }

  const work::Conv& conv_;
  ElementType type_;
  bool is_depthwise_;
  bool is_sparse_;
  ConvTiling tiling_;
  int depth_;
  PanelMultiplier multiplier_;
  Slot<float> bias_;
  Slot<std::byte> weights_;
  Slot<float> widened_;
  std::optional<DirectSums> direct_;  // Where weights are padded with zeros, or have gaps.
};

class TiledConvKernel final : public TensorKernel {
 public:
  TiledConvKernel(const work::Conv& conv, const KernelSetup& setup)
      : TensorKernel(setup),
        conv_(conv),
        tiling_(conv.filter, {.tiles = TileForm::kFloats}, setup, scratch_),
        tiles_(TileForm::kFloats, tiling_, primitives_, held_, scratch_),
        finisher_(conv.epilogue, step_, primitives_, 1, tiling_.most_pixels(), scratch_),
        direct_(conv, tiling_, primitives_, scratch_),
        bias_(held_.add<float>(tiling_.padded_columns())) {}

  void pack(std::byte* held, Team& team) const override {
    std::fill_n(bias_.in(held), tiling_.padded_columns(), 0.0F);
    std::ranges::copy(conv_.bias, bias_.in(held));
    const std::vector<float> weights = conv_.filter.weights->to_floats();
    const int64_t channels = conv_.filter.weights->shape[3];
    const auto taps_of = [&](int64_t output, int input) {
      TileMultiplier::Taps taps;
      for (int i = 0; i < std::ssize(taps); ++i)
        taps[i] = weights[(output * std::ssize(taps) + i) * channels + input];
      return taps;
    };
    team.for_each_batch(
        static_cast<int>(tiling_.panels().size()), 1, Subnormals::kKeep,
        [&](const Batch& batch) { tiles_.pack(tiling_.panels()[batch.first], held, taps_of); });
  }

  void run(const TensorRun& run) const override {
    tiling_.for_each_item(run, tiles_.steps() / primitives_.lanes,
                          [&](const ConvItem& item, std::byte* scratch) {
                            const float* bias = bias_.in(run.held) + tiling_.panels()[item.panel].first;
                            tiles_.run(item, bias, finisher_.sums(scratch), run.held, scratch);
                            direct_.mend_tiles(item, finisher_.sums(scratch), scratch);
                            finisher_.finish_sums(item.output, item.residual, scratch);
                          });
  }

  [[nodiscard]] std::string name() const override { return "conv+winograd"; }
  [[nodiscard]] double flops() const override { return 2 * tiles_.steps(); }

 private:
  const work::Conv& conv_;
  ConvTiling tiling_;
  TileMultiplier tiles_;
  PanelMultiplier finisher_;
  DirectSums direct_;
  Slot<float> bias_;
};

// Few outputs, with lanes along the depth. Weights are held as [step][output][lane].
class NarrowConvKernel final : public TensorKernel {
 public:
  static bool suits(const work::Filter& filter, const Primitives& primitives) {
    // Summing across the lanes takes about as long as this many steps. A filter one pixel wide cannot
    // fold pixels instead, so it needs fewer.
    constexpr int kFewestSteps = 8;
    const Shape& weights = filter.weights->shape;
    const int64_t run = weights[3] * (filter.geometry.dilation[1] == 1 ? weights[2] : 1);
    return filter.geometry.groups == 1 && weights[0] <= kColors && run >= primitives.lanes &&
           weights[1] * weights[2] * weights[3] >=
               (weights[2] > 1 ? kFewestSteps : 2 * weights[0]) * primitives.lanes;
  }

  NarrowConvKernel(const work::Conv& conv, const KernelSetup& setup)
      : TensorKernel(setup),
        conv_(conv),
        outputs_(static_cast<int>(step_.shape.back())),
        // The patch decides which inputs share a lane, and so the rounding: it must not follow the workers.
        tiling_(conv.filter, {.lanes = primitives_.lanes}, {step_, primitives_, 1}, scratch_),
        steps_(tiling_.wide_steps()),
        finisher_(conv.epilogue, step_, primitives_, 1, tiling_.most_rows(), scratch_),
        direct_(conv, tiling_, primitives_, scratch_),
        bias_(held_.add<float>(kMaxLanes)),
        weights_(held_.add<float>(steps_.offsets.size() * outputs_ * primitives_.lanes)) {}

  void pack(std::byte* held, Team& /*team*/) const override {
    std::fill_n(held, held_bytes(), std::byte{0});
    std::ranges::copy(conv_.bias, bias_.in(held));
    const std::vector<float> weights = conv_.filter.weights->to_floats();
    auto next = weights.begin();
    for (ptrdiff_t output = 0; output < outputs_; ++output)
      for (const WideSteps::Place& place : steps_.places)
        weights_.in(held)[(ptrdiff_t{place.step} * outputs_ + output) * primitives_.lanes + place.element] =
            *next++;
  }

  void run(const TensorRun& run) const override {
    tiling_.for_each_item(
        run, flops() / (4 * primitives_.lanes), [&](const ConvItem& item, std::byte* scratch) {
          const int count = item.output.count;
          Probe probe;
          primitives_.multiply_narrow(
              {.input = item.input,
               .rows = item.rows,
               .steps = steps_.offsets.data(),
               .count = count,
               .depth = static_cast<int>(steps_.offsets.size()),
               .columns = outputs_,
               .weights = weights_.in(run.held),
               .start = bias_.in(run.held),
               .output = rows_in_scratch(finisher_.sums(scratch), count, outputs_, primitives_.lanes),
               .fetcher = item.fetcher,
               .probe = probe.totals.data()});
          if (!probe.is_finite()) direct_.mend_rows(item, finisher_.sums(scratch), scratch);
          finisher_.finish_sums(item.output, item.residual, scratch);
        });
  }

  [[nodiscard]] std::string name() const override { return "conv+narrow"; }
  [[nodiscard]] double flops() const override {
    return 2 * tiling_.sums() * outputs_ * static_cast<double>(steps_.offsets.size());
  }

 private:
  const work::Conv& conv_;
  int outputs_;
  ConvTiling tiling_;
  WideSteps steps_;
  PanelMultiplier finisher_;
  DirectSums direct_;
  Slot<float> bias_;
  Slot<float> weights_;
};

// Zero times a weight that is not finite is NaN, so such a product must not be left out.
bool may_skip_zeros(const work::Filter& filter) {
  return std::ranges::all_of(filter.weights->to_floats(), [](float x) { return std::isfinite(x); });
}

// The depth of a block of sparse products, which lies within one tap; 0 where they do not suit.
int sparse_depth_for(const work::Filter& filter, const KernelSetup& setup) {
  const Shape& weights = filter.weights->shape;
  const int64_t pixels = setup.step.shape[0] * setup.step.shape[1] * setup.step.shape[2];
  if (!setup.is_rectified || pixels < kRowUnit ||
      weights[0] / filter.geometry.groups < int64_t{setup.primitives.lanes} * setup.primitives.panel_vectors)
    return 0;
  for (int depth = kMaxSparseDepth; depth >= kMaxSparseDepth / 2; depth -= kMaxLanes)
    if (weights[3] % depth == 0) return may_skip_zeros(filter) && !has_gaps(filter) ? depth : 0;
  return 0;
}

// With few tiles, Winograd's products wait for weights that are four times as large. Shorter vectors multiply
// no faster than those arrive.
bool tiles_wait(const work::Filter& filter, const Shape& result, int lanes) {
  constexpr int64_t kFewPixels = 320;
  constexpr int64_t kManyWeights = 256 << 10;
  return lanes == kMaxLanes && result[1] * result[2] < kFewPixels &&
         element_count(filter.weights->shape) > kManyWeights;
}

}  // namespace

KernelPointer make_kernel(const work::Conv& conv, const KernelSetup& setup) {
  if (KernelPointer kernel = make_depthwise_kernel(conv, setup)) return kernel;
  if (NarrowConvKernel::suits(conv.filter, setup.primitives))
    return std::make_unique<NarrowConvKernel>(conv, setup);
  const int sparse_depth = sparse_depth_for(conv.filter, setup);
  if (tiles_pay(TileForm::kFloats, conv.filter, {}, setup.step, setup.primitives) &&
      (sparse_depth == 0 || !tiles_wait(conv.filter, setup.step.shape, setup.primitives.lanes)))
    return std::make_unique<TiledConvKernel>(conv, setup);
  return std::make_unique<ConvKernel>(conv, setup, sparse_depth);
}

}  // namespace mf::cpu
