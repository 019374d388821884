// What convolutions and products of matrices share: columns in panels, depth in blocks, and the epilogue.
#pragma once

#include <algorithm>
#include <vector>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {

// Rows are multiplied six or eight at a time, so parts of a multiple of this leave none over.
constexpr int kRowUnit = 24;
// The sums of this many rows wait in L1 for their epilogue.
constexpr int kEpilogueRows = 2 * kRowUnit;

alignas(kCacheLineBytes) inline constexpr std::array<float, kMaxPanelColumns> kZeroBias{};

// The columns whose sums are held in registers together.
struct Panel {
  int first = 0;
  int columns = 0;
  int width = 0;  // In whole vectors.
};

// As few as will do, and of even widths.
std::vector<Panel> cut_panels(int columns, int lanes, int most_vectors);

// Multiplies rows by one panel of floats, and applies a step's epilogue.
class PanelMultiplier {
 public:
  using Multiply = void (*)(const Product&);

  // A `sparse_depth` is that of the blocks of sparse products, whose panels are wider.
  PanelMultiplier(const work::Epilogue& epilogue, const TensorStep& step, const Primitives& primitives,
                  int depth, int most_rows, Layout& scratch, int sparse_depth = 0);

  [[nodiscard]] int block_depth() const { return block_depth_; }
  [[nodiscard]] int most_columns() const { return most_columns_; }

  // `product` has the rows' count, the columns, the bias and where the results go. For each block of the
  // depth, prepare(product, first) sets the inputs and the weights.
  template <class Prepare>
  void run(Multiply multiply, const Product& whole, std::byte* scratch, const Prepare& prepare) const {
    finish(multiply, multiply_all_but_last(multiply, whole, scratch, prepare), whole.output, whole.residual,
           scratch);
  }

  // The same without the epilogue, which leaves the results in sums().
  template <class Prepare>
  void sum(Multiply multiply, const Product& whole, std::byte* scratch, const Prepare& prepare) const {
    multiply(multiply_all_but_last(multiply, whole, scratch, prepare));
  }

  // Applies the epilogue to complete sums, which the caller has put in sums(), in rows of whole vectors.
  void finish_sums(const Rows& output, const Rows& residual, std::byte* scratch) const;
  [[nodiscard]] float* sums(std::byte* scratch) const { return sums_.in(scratch); }

 private:
  // Returns the product of the depth's last block.
  template <class Prepare>
  Product multiply_all_but_last(Multiply multiply, const Product& whole, std::byte* scratch,
                                const Prepare& prepare) const {
    const int width = round_up(whole.columns, primitives_.lanes);
    Product product = whole;
    product.residual = {};
    product.output = rows_in_scratch(sums(scratch), product.count, width, width);
    for (int first = 0;; first += block_depth_) {
      product.depth = std::min(block_depth_, depth_ - first);
      prepare(product, first);
      if (first + block_depth_ >= depth_) return product;
      multiply(product);
      product.start = sums(scratch);
      product.start_pitch = width;
    }
  }

  // Does the last block.
  void finish(Multiply multiply, Product product, const Rows& output, const Rows& residual,
              std::byte* scratch) const;

  const work::Epilogue& epilogue_;
  const Primitives& primitives_;
  bool ends_in_registers_;
  int depth_;
  int block_depth_;
  int most_columns_;
  Slot<float> sums_;
  Slot<float> residuals_;
};

}  // namespace mf::cpu
