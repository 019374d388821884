#include "backends/cpu/tensor/panels.h"

namespace mf::cpu {
namespace {

using Residual = work::Epilogue::Residual;

// With AVX2, a block of a panel is 24 KB and stays in L1. Twice or half as deep is as fast or slower.
constexpr int kBlockDepth = 384;

bool fits_registers(const work::Epilogue& epilogue, const TensorStep& step) {
  if (step.output.type != ElementType::kFloat32) return false;
  if (epilogue.residual != Residual::kNone && step.inputs.back().type != ElementType::kFloat32) return false;
  return is_register_activation(epilogue.activation.function);
}

}  // namespace

std::vector<Panel> cut_panels(int columns, int lanes, int most_vectors) {
  const int vectors = ceil_div(columns, lanes);
  const int count = ceil_div(vectors, most_vectors);
  std::vector<Panel> panels;
  for (int index = 0, first = 0; index < count; ++index) {
    const int width = (vectors + count - 1 - index) / count * lanes;
    panels.push_back({first, std::min(width, columns - first), width});
    first += width;
  }
  return panels;
}

PanelMultiplier::PanelMultiplier(const work::Epilogue& epilogue, const TensorStep& step,
                                 const Primitives& primitives, int depth, int most_rows, Layout& scratch,
                                 int sparse_depth)
    : epilogue_(epilogue),
      primitives_(primitives),
      ends_in_registers_(fits_registers(epilogue, step)),
      depth_(depth),
      block_depth_(sparse_depth > 0 ? sparse_depth : even_part(depth, kBlockDepth, 2)),
      most_columns_((sparse_depth > 0 ? 2 : 1) * kMaxPanelColumns),
      sums_(scratch.add<float>(most_rows * most_columns_)),
      residuals_(scratch.add<float>(kEpilogueRows * most_columns_)) {}

void PanelMultiplier::finish_sums(const Rows& output, const Rows& residual, std::byte* scratch) const {
  const int width = round_up(output.columns, primitives_.lanes);
  const Product product{.input = scratch,
                        .rows = output.offsets,
                        .count = output.count,
                        .columns = output.columns,
                        .start = sums(scratch),
                        .start_pitch = width,
                        .output = rows_in_scratch(sums(scratch), output.count, width, width)};
  finish(primitives_.multiply, product, output, residual, scratch);
}

void PanelMultiplier::finish(Multiply multiply, Product product, const Rows& output, const Rows& residual,
                             std::byte* scratch) const {
  const op::Elementwise& activation = epilogue_.activation;
  if (ends_in_registers_) {
    product.output = output;
    product.residual = residual;
    product.epilogue = epilogue_;
    return multiply(product);
  }

  const int count = product.count;
  const ptrdiff_t width = product.output.row_stride;
  // Each part's sums replace the first part's, whose own start has been read by then.
  float* sums = sums_.in(scratch);
  product.ahead_bytes = ceil_div<ptrdiff_t>(product.ahead_bytes, ceil_div(count, kEpilogueRows));
  for (int first = 0; first < count; first += kEpilogueRows) {
    product.count = std::min(kEpilogueRows, count - first);
    const Rows destination = output.part(first, product.count);
    product.destination = output.type == ElementType::kFloat32 ? &destination : nullptr;
    multiply(product);
    const auto size = static_cast<int>(product.count * width);
    const auto add_residual = [&] {
      primitives_.load(residual.part(first, product.count), residuals_.in(scratch), width);
      primitives_.apply({Function::kAdd}, sums, residuals_.in(scratch), nullptr, sums, size);
    };
    if (epilogue_.residual == Residual::kBeforeActivation) add_residual();
    if (activation.function != Function::kIdentity)
      primitives_.apply(activation, sums, nullptr, nullptr, sums, size);
    if (epilogue_.residual == Residual::kAfterActivation) add_residual();
    primitives_.store(sums, width, destination);
    product.rows += product.count;
    product.start += product.count * product.start_pitch;
    product.ahead += product.ahead_bytes;
  }
}

}  // namespace mf::cpu
