// The host's side of kernels/tensor/conv_floats.slang and conv_bytes.slang.
#include <algorithm>

#include "backends/gpu/tensor/conv_launch.h"
#include "backends/gpu/tensor/tensor_kernels.h"

namespace mf::gpu {
namespace {

enum class RescaleKind { kKeepsSums, kScalesFloats, kKeepsHighWord, kRoundsOnce, kRoundsTwice };

// What rounds a product's high word, and adds the zero point, before it is shifted.
int64_t high_addend(const op::Rescale& rescale, size_t channel) {
  return (2 * int64_t{rescale.zeros[channel]} + 1) << (rescale.shifts[channel] - 33);
}

// With a shift over 32, the low word of the product has no part in the result. The high one is within 2^30.
bool keeps_high_word(const op::Rescale& rescale) {
  for (size_t channel = 0; channel < rescale.shifts.size(); ++channel) {
    if (rescale.shifts[channel] <= 32 || std::abs(high_addend(rescale, channel)) >= 1 << 30) return false;
  }
  return true;
}

RescaleKind kind_of(const std::optional<op::Rescale>& rescale) {
  if (!rescale) return RescaleKind::kKeepsSums;
  if (!rescale->scales.empty()) return RescaleKind::kScalesFloats;
  if (rescale->rounds_twice) return RescaleKind::kRoundsTwice;
  return keeps_high_word(*rescale) ? RescaleKind::kKeepsHighWord : RescaleKind::kRoundsOnce;
}

// What turns a value of this type into a signed byte.
int signing_offset(ElementType type) { return type == ElementType::kUint8 ? -128 : 0; }

struct ColumnRecord {
  std::array<uint32_t, kQuad> biases{};
  std::array<int32_t, kQuad> factors{};
  std::array<int32_t, kQuad> zeros{};  // Or high addends.
  std::array<uint32_t, kQuad> details{};
};

// `centred` has the weights less their zero points, and `input_zero` is as the kernel sees its input.
std::vector<ColumnRecord> make_records(const work::QuantizedConv& conv, const std::vector<int>& channels,
                                       const std::vector<int32_t>& centred, int input_zero,
                                       const std::vector<int8_t>& weight_zeros) {
  const size_t depth = centred.size() / conv.bias.size();
  const bool has_addends = kind_of(conv.rescale) == RescaleKind::kKeepsHighWord;
  std::vector<ColumnRecord> records(channels.size() / kQuad);
  for (size_t column = 0; column < channels.size(); ++column) {
    const int channel = std::max(channels[column], 0);
    ColumnRecord& record = records[column / kQuad];
    const size_t i = column % kQuad;
    // Sums wrap around, here as on the device.
    record.biases.at(i) = conv.bias[channel];
    for (const int32_t weight : std::span(centred).subspan(channel * depth, depth))
      record.biases.at(i) -= weight * input_zero;
    record.details.at(i) = static_cast<uint8_t>(weight_zeros[channel]) << 8;
    if (!conv.tables.empty()) record.details.at(i) |= static_cast<uint32_t>(conv.table_of[channel]) << 16;
    if (!conv.rescale) continue;
    const op::Rescale& rescale = *conv.rescale;
    record.zeros.at(i) = has_addends ? narrow(high_addend(rescale, channel)) : rescale.zeros[channel];
    record.factors.at(i) =
        rescale.scales.empty() ? rescale.multipliers[channel] : bits_of(rescale.scales[channel]);
    if (rescale.scales.empty()) record.details.at(i) |= rescale.shifts[channel];
  }
  return records;
}

template <class Integer>
ConvFactors own_factors(std::vector<Integer> weights, std::vector<int8_t> padding) {
  const auto owner = std::make_shared<const std::vector<Integer>>(std::move(weights));
  return {std::as_bytes(std::span(*owner)), sizeof(Integer), std::move(padding), owner};
}

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::Conv& conv, const DeviceCaps& caps) {
  ConvLaunch launch(step, conv.filter, false);
  const Tensor& weights = *conv.filter.weights;
  const bool has_half_weights = weights.type == ElementType::kFloat16;
  launch.set_epilogue(conv.epilogue);
  launch.set(id::kHasHalfWeights, has_half_weights);
  launch.parameters.limits = {bits_of(conv.epilogue.activation.a), bits_of(conv.epilogue.activation.b)};
  std::vector<float> biases;
  for (const int channel : launch.column_channels()) biases.push_back(channel < 0 ? 0 : conv.bias[channel]);
  launch.store(biases);

  const ConvFactors factors{weights.bytes, narrow(size_of(weights.type))};
  if (launch.is_depthwise()) return launch.finish_depthwise("", factors);
  const bool has_halves = has_half_weights && step.inputs[0].type == ElementType::kFloat16;
  if (caps.half_grid && has_halves && caps.half_grid->takes_pieces_of(launch.piece_bytes(2)))
    return launch.finish_matrices(factors, *caps.half_grid);
  return launch.finish_product("", factors, caps, has_halves ? caps.standard_halves : std::nullopt);
}

StepKernel kernel_for(const TensorStep& step, const work::QuantizedConv& conv, const DeviceCaps& caps) {
  constexpr size_t kMostTables = 1 << 16;
  if (conv.tables.size() > kMostTables)
    fail(Fault::kUnsupported, "it has ", conv.tables.size(), " tables, but a kernel takes ", kMostTables);
  ConvLaunch launch(step, conv.filter, conv.upsamples);
  const int offset = signing_offset(conv.filter.weights->type);
  const std::vector<int64_t> weights = conv.filter.weights->to_integers();
  const size_t depth = weights.size() / conv.bias.size();
  std::vector<int32_t> centred(weights.size());
  std::vector<int8_t> signed_weights(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    centred[i] = narrow(weights[i]) - conv.weight_zeros[i / depth];
    signed_weights[i] = static_cast<int8_t>(weights[i] + offset);
  }
  std::vector<int8_t> zeros;
  zeros.reserve(conv.weight_zeros.size());
  for (const int32_t zero : conv.weight_zeros) zeros.push_back(static_cast<int8_t>(zero + offset));

  const int input_zero = conv.input_zero + (launch.is_depthwise() ? 0 : signing_offset(step.inputs[0].type));
  launch.store(make_records(conv, launch.column_channels(), centred, input_zero, zeros));
  launch.parameters.tables_start = narrow(launch.stored().size());
  launch.store(conv.tables);
  launch.set(id::kRescale, kind_of(conv.rescale));
  launch.set(id::kHasTables, !conv.tables.empty());
  if (conv.rescale) launch.parameters.limits = {conv.rescale->lowest, conv.rescale->highest};
  launch.outside = static_cast<std::byte>(conv.input_zero);
  launch.parameters.residual[0] = narrow(static_cast<uint32_t>(launch.outside) * 0x01010101U);

  if (launch.is_depthwise()) return launch.finish_depthwise("_int8", own_factors(std::move(centred), {}));
  const bool has_zeros = std::ranges::any_of(zeros, [](int8_t zero) { return zero != 0; });
  launch.set(id::kHasWeightZeros, has_zeros);
  const ConvFactors factors = own_factors(std::move(signed_weights), zeros);
  if (caps.byte_grid && !has_zeros) {
    const int table_bytes = narrow(std::span(conv.tables).size_bytes());
    if (auto kernel = launch.finish_staged(factors, *caps.byte_grid, table_bytes)) return std::move(*kernel);
  }
  return launch.finish_product(caps.has_dot_products ? "_dot" : "_int8", factors, caps,
                               has_zeros ? std::nullopt : caps.standard_bytes);
}

}  // namespace mf::gpu
