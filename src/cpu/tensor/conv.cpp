// work::Conv. Weights are held as [panel][depth][the panel's columns], in their own type.
#include <algorithm>

#include "cpu/tensor/conv_tiling.h"

namespace mf::cpu {
namespace {

class ConvKernel final : public TensorKernel {
 public:
  ConvKernel(const work::Conv& conv, const TensorStep& step, const Primitives& primitives)
      : TensorKernel(step, primitives),
        conv_(conv),
        type_(conv.filter.weights->type),
        is_depthwise_(is_depthwise(conv.filter)),
        tiling_(conv.filter, {.is_depthwise = is_depthwise_}, step, primitives, scratch_),
        depth_(static_cast<int>(tiling_.steps().size())),
        multiplier_(conv.epilogue, step, primitives, depth_, tiling_.most_rows(), scratch_) {
    size_t columns = 0;
    for (const ConvPanel& panel : tiling_.panels()) {
      first_columns_.push_back(columns);
      columns += panel.width;
    }
    bias_ = held_.add<float>(columns);
    weights_ = held_.add<std::byte>(columns * depth_ * size_of(type_));
    if (type_ != ElementType::kFloat32)
      widened_ = scratch_.add<float>(multiplier_.block_depth() * kMaxPanelColumns);
  }

  void pack(std::byte* held, Team& team) const override {
    // Batches must not throw, so each worker's list has its room already.
    std::vector<std::vector<int32_t>> lists(team.workers(), std::vector<int32_t>(depth_));
    team.for_each_batch(static_cast<int>(first_columns_.size()), 1, Subnormals::kKeep,
                        [&](const Batch& batch) {
                          if (type_ == ElementType::kFloat32)
                            return pack_panel<uint32_t>(batch.first, lists[batch.worker], held);
                          pack_panel<uint16_t>(batch.first, lists[batch.worker], held);
                        });
  }

  void run(const TensorRun& run) const override {
    const auto multiply = is_depthwise_ ? primitives_.multiply_depthwise : primitives_.multiply;
    const double cycles = tiling_.sums() / primitives_.lanes * (depth_ / 2.0 + 3);
    tiling_.for_each_item(run, cycles, [&](const ConvItem& item, std::byte* scratch) {
      const ConvPanel& panel = tiling_.panels()[item.panel];
      const size_t column = first_columns_[item.panel];
      const Product whole{.input = item.input,
                          .rows = item.rows,
                          .count = item.output.count,
                          .columns = panel.columns,
                          .start = bias_.in(run.held) + column,
                          .output = item.output,
                          .residual = item.residual};
      multiplier_.run(multiply, whole, scratch, [&](Product& product, int first) {
        const Rows block = Rows{weights_.in(run.held), type_, 1, product.depth * panel.width}.moved(
            static_cast<ptrdiff_t>(column * depth_) + ptrdiff_t{first} * panel.width);
        if (type_ != ElementType::kFloat32) primitives_.load(block, widened_.in(scratch), block.columns);
        product.weights = type_ == ElementType::kFloat32 ? block.floats() : widened_.in(scratch);
        product.steps = &tiling_.steps()[first];
        product.ahead = block.moved(block.columns).data;
        product.ahead_bytes = product.ahead - block.data;
      });
    });
  }

  [[nodiscard]] std::string name() const override {
    return text(is_depthwise_ ? "depthwise" : "conv", tiling_.fold() > 1 ? text("+fold", tiling_.fold()) : "",
                type_ == ElementType::kFloat16 ? "+fp16 weights" : "");
  }
  [[nodiscard]] double flops() const override { return 2 * tiling_.sums() * depth_; }

 private:
  template <class Bits>
  void pack_panel(int index, std::vector<int32_t>& indices, std::byte* held) const {
    const ConvPanel& panel = tiling_.panels()[index];
    const auto* from = reinterpret_cast<const Bits*>(conv_.filter.weights->bytes.data());
    Bits* to = reinterpret_cast<Bits*>(weights_.in(held)) + first_columns_[index] * depth_;
    float* bias = bias_.in(held) + first_columns_[index];
    std::fill_n(to, static_cast<size_t>(depth_) * panel.width, 0);
    std::fill_n(bias, panel.width, 0.0F);
    for (int column = 0; column < panel.columns; ++column) {
      if (!conv_.bias.empty()) bias[column] = conv_.bias[tiling_.channel_of(panel.first + column)];
      tiling_.list_weights(panel.first + column, indices);
      for (ptrdiff_t k = 0; k < depth_; ++k)
        if (indices[k] >= 0) to[k * panel.width + column] = from[indices[k]];
    }
  }

  const work::Conv& conv_;
  ElementType type_;
  bool is_depthwise_;
  ConvTiling tiling_;
  int depth_;
  PanelMultiplier multiplier_;
  std::vector<size_t> first_columns_;  // Of each panel, counting the padding.
  Slot<float> bias_;
  Slot<std::byte> weights_;
  Slot<float> widened_;
};

}  // namespace

KernelPointer make_kernel(const work::Conv& conv, const TensorStep& step, const Primitives& primitives) {
  return std::make_unique<ConvKernel>(conv, step, primitives);
}

}  // namespace mf::cpu
