// The operators that sum or compare many elements for each result.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

using Row = std::vector<double>;

// Adds each tap's weight times the input's plane under it to `sums`, where the tap is inside the input. A
// plane at a time, since the tests spend most of their time here.
template <class T>
void add_taps(const op::Conv& conv, Inputs inputs, const T* elements, const T* weights, const Shape& result,
              T* sums) {
  const Shape& input = inputs[0]->shape;
  const Shape& filter = inputs[1]->shape;
  const int64_t input_height = input[2];
  const int64_t input_width = input[3];
  const int64_t height = result[2];
  const int64_t width = result[3];
  const int64_t stride_y = conv.stride[0];
  const int64_t stride_x = conv.stride[1];
  if (element_count(result) == 0) return;
  for_each_position(filter, [&](int64_t tap, const Position& position) {
    const int64_t output = position[0];
    const int64_t channel = output / (filter[0] / conv.groups) * filter[1] + position[1];
    const int64_t top = position[2] * conv.dilation[0] - conv.pad[0];
    const int64_t left = position[3] * conv.dilation[1] - conv.pad[1];
    const T weight = weights[tap];
    for (int64_t image = 0; image < result[0]; ++image) {
      const T* from = elements + (image * input[1] + channel) * input_height * input_width;
      T* to = sums + (image * result[1] + output) * height * width;
      for (int64_t i = 0, y = top; i < height; ++i, y += stride_y) {
        if (y < 0 || y >= input_height) continue;
        for (int64_t j = 0, x = left; j < width; ++j, x += stride_x)
          if (x >= 0 && x < input_width) to[i * width + j] += from[y * input_width + x] * weight;
      }
    }
  });
}

int64_t rescaled(const op::Rescale& rescale, int64_t channel, int32_t sum) {
  double scaled = 0;
  if (rescale.scales.empty()) {
    const int shift = rescale.shifts[channel];
    int64_t rounding = int64_t{1} << (shift - 1);
    if (rescale.rounds_twice && shift > 31) rounding += sum >= 0 ? 1 << 30 : -(1 << 30);
    scaled = static_cast<double>((int64_t{sum} * rescale.multipliers[channel] + rounding) >> shift);
  } else {
    scaled = apply({Function::kRound}, static_cast<float>(sum) * rescale.scales[channel]);
  }
  return static_cast<int64_t>(
      std::min<double>(std::max<double>(scaled + rescale.zeros[channel], rescale.lowest), rescale.highest));
}

// The matrix of `array` that a position among the leading axes meets.
const double* matrix_at(const Array& array, Position batch) {
  batch.insert(batch.end(), {0, 0});
  return array.elements.data() + number_of(array.shape, batch);
}

void softmax(Row& row, bool is_logarithmic) {
  const double largest = std::accumulate(row.begin(), row.end(), double{-kInfinity}, std::ranges::max);
  double sum = 0;
  for (const double x : row) sum += std::exp(x - largest);
  for (double& x : row) x = is_logarithmic ? x - largest - std::log(sum) : std::exp(x - largest) / sum;
}

void standardize(Row& row, bool centres, double epsilon) {
  const auto count = static_cast<double>(row.size());
  const double mean = centres ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
  for (double& x : row) x -= mean;
  const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / count;
  for (double& x : row) x /= std::sqrt(variance + epsilon);
}

void find_largest(int axis, const Array& input, Array& result) {
  std::vector<int64_t> best(result.integers.size());
  for_each_position(input.shape, [&](int64_t number, const Position& position) {
    const int64_t target = number_of(result.shape, position);
    if (position[axis] == 0 ||
        (is_float(input.type) ? input.elements[number] > input.elements[best[target]]
                              : input.integers[number] > input.integers[best[target]])) {
      best[target] = number;
      result.integers[target] = position[axis];
    }
  });
}

}  // namespace

void compute(const op::Conv& conv, Inputs inputs, Array& result) {
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    result.elements[number] = inputs[2]->elements[position[1]];
  });
  add_taps(conv, inputs, inputs[0]->elements.data(), inputs[1]->elements.data(), result.shape,
           result.elements.data());
}

void compute(const op::QuantizedConv& conv, Inputs inputs, Array& result) {
  std::vector<int64_t> elements = inputs[0]->integers;
  for (int64_t& element : elements) element -= conv.input_zero;
  std::vector<int64_t> weights = inputs[1]->integers;
  for_each_position(inputs[1]->shape, [&](int64_t tap, const Position& position) {
    weights[tap] -= conv.weight_zeros[position[0]];
  });
  std::vector<int64_t> sums(result.integers.size());
  add_taps(conv.geometry, inputs, elements.data(), weights.data(), result.shape, sums.data());
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    const auto wrapped = static_cast<int32_t>(sums[number] + inputs[2]->integers[position[1]]);
    result.integers[number] = conv.rescale ? rescaled(*conv.rescale, position[1], wrapped) : wrapped;
  });
}

void compute(const op::MatMul& /*product*/, Inputs inputs, Array& result) {
  const int64_t depth = inputs[0]->shape.back();
  const int64_t columns = result.shape.back();
  for_each_position({result.shape.begin(), result.shape.end() - 1},
                    [&](int64_t row, const Position& position) {
                      const Position batch(position.begin(), position.end() - 1);
                      const double* left = matrix_at(*inputs[0], batch) + position.back() * depth;
                      const double* right = matrix_at(*inputs[1], batch);
                      double* sums = result.elements.data() + row * columns;
                      for (int64_t k = 0; k < depth; ++k) {
                        for (int64_t n = 0; n < columns; ++n) sums[n] += left[k] * right[k * columns + n];
                      }
                    });
}

void compute(const op::Attention& attention, Inputs inputs, Array& result) {
  const int64_t depth = inputs[0]->shape.back();
  const int64_t columns = result.shape.back();
  Row scores(inputs[1]->shape.end()[-2]);
  for_each_position({result.shape.begin(), result.shape.end() - 1}, [&](int64_t row, Position position) {
    const Position batch(position.begin(), position.end() - 1);
    const double* query = matrix_at(*inputs[0], batch) + position.back() * depth;
    const double* keys = matrix_at(*inputs[1], batch);
    position.push_back(0);
    bool sees_a_key = false;
    for (double& score : scores) {
      score = attention.scale * std::inner_product(query, query + depth, keys + position.back() * depth, 0.0);
      Position in_bias = position;
      if (attention.bias_run != 0) {
        in_bias.back() /= attention.bias_run;
        in_bias.push_back(position.back() % attention.bias_run);
      }
      double bias = 0;
      for (const Array* term : inputs.subspan(3)) bias += term->elements[number_of(term->shape, in_bias)];
      score = attention.bias_masks && bias < op::Attention::kMaskingBias ? bias : score + bias;
      sees_a_key |= bias != -kInfinity && score != -kInfinity;
      ++position.back();
    }
    softmax(scores, false);
    if (!sees_a_key || (attention.zeroes_nan && std::isnan(scores[0]))) std::ranges::fill(scores, 0.0);
    const double* values = matrix_at(*inputs[2], batch);
    for (const double weight : scores) {
      for (int64_t n = 0; n < columns; ++n) result.elements[row * columns + n] += weight * *values++;
    }
  });
}

void compute(const op::Reduce& reduce, Inputs inputs, Array& result) {
  using Kind = op::Reduce::Kind;
  const Array& input = *inputs[0];
  if (reduce.kind == Kind::kArgMax) return find_largest(reduce.axes[0], input, result);
  const auto [function, neutral] = reduction_of(reduce.kind, result.type);
  for (int64_t i = 0; i < element_count(result.shape); ++i) set_real(result, i, neutral);
  for_each_position(input.shape, [&](int64_t number, const Position& position) {
    const int64_t target = number_of(result.shape, position);
    if (is_float(input.type)) {
      const double x = input.elements[number] - (inputs.size() > 1 ? inputs[1]->elements[target] : 0);
      result.elements[target] =
          apply({function}, result.elements[target], reduce.kind == Kind::kSquares ? x * x : x);
    } else {
      const int64_t x = input.integers[number];
      set_integer(
          result, target,
          apply_to_integers(function, result.integers[target],
                            reduce.kind == Kind::kSquares ? apply_to_integers(Function::kMul, x, x) : x));
    }
  });
  for (double& element : result.elements) element *= reduce.scale;
}

void compute(const op::Normalize& normalize, Inputs inputs, Array& result) {
  using Kind = op::Normalize::Kind;
  const int64_t stride = row_major_strides(result.shape)[normalize.axis];
  Row row(result.shape[normalize.axis]);
  for_each_position(result.shape, [&](int64_t first, const Position& position) {
    if (position[normalize.axis] != 0) return;
    for (int64_t i = 0; i < std::ssize(row); ++i) row[i] = inputs[0]->elements[first + i * stride];
    if (normalize.kind == Kind::kSoftmax || normalize.kind == Kind::kLogSoftmax) {
      softmax(row, normalize.kind == Kind::kLogSoftmax);
    } else {
      standardize(row, normalize.kind == Kind::kStandardize, normalize.epsilon);
    }
    for (int64_t i = 0; i < std::ssize(row); ++i) result.elements[first + i * stride] = row[i];
  });
}

}  // namespace mf::reference
