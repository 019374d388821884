#include "graph/inference.h"

#include "base/arithmetic.h"

namespace mf {
namespace {

template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail(Fault::kInvalidModel, parts...);
}

Value features(int64_t channels, int64_t height, int64_t width) {
  require(height > 0 && width > 0, "the result would be empty");
  return {.kind = ValueKind::kFeatures, .shape = {1, channels, height, width}};
}

class Inference {
 public:
  explicit Inference(const std::vector<Value>& operands) : operands_(operands) {}

  Value operator()(const op::Conv& conv) const {
    expect_count(3, 3);
    const Shape& input = shape(0, ValueKind::kFeatures, 4);
    const Shape& weights = shape(1, ValueKind::kConstant, 4);
    const Shape& bias = shape(2, ValueKind::kConstant, 1);
    require(weights[1] == input[1], "'", operands_[1].name, "' takes ", weights[1], " channels, but '",
            operands_[0].name, "' has ", input[1]);
    require(bias[0] == weights[0], "'", operands_[2].name, "' has ", bias[0], " elements for ", weights[0],
            " output channels");
    auto extent = [&](int axis) -> int64_t {
      require(conv.stride[axis] > 0 && conv.dilation[axis] > 0, "strides and dilations must be positive");
      require(conv.pad[axis] >= 0 && conv.pad[axis + 2] >= 0, "padding must not be negative");
      const int64_t reach = (weights[axis + 2] - 1) * conv.dilation[axis] + 1;
      const int64_t slack = input[axis + 2] + conv.pad[axis] + conv.pad[axis + 2] - reach;
      return slack < 0 ? 0 : slack / conv.stride[axis] + 1;
    };
    return features(weights[0], extent(0), extent(1));
  }

  Value operator()(const op::Relu& /*relu*/) const {
    const Shape& input = only_features();
    return features(input[1], input[2], input[3]);
  }

  Value operator()(const op::MaxPool& /*pool*/) const {
    const Shape& input = only_features();
    return features(input[1], input[2] / 2, input[3] / 2);
  }

  Value operator()(const op::Upsample& /*upsample*/) const {
    const Shape& input = only_features();
    return features(input[1], checked_product(input[2], 2, Fault::kInvalidModel),
                    checked_product(input[3], 2, Fault::kInvalidModel));
  }

  Value operator()(const op::Concat& /*concat*/) const {
    require(!operands_.empty(), "there is nothing to concatenate");
    const Shape& first = shape(0, ValueKind::kFeatures, 4);
    int64_t channels = 0;
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Shape& part = shape(i, ValueKind::kFeatures, 4);
      require(part[2] == first[2] && part[3] == first[3], "'", operands_[i].name, "' is ", to_string(part),
              ", which cannot be stacked on ", to_string(first));
      channels += part[1];
    }
    return features(channels, first[2], first[3]);
  }

  Value operator()(const op::CellLuminance& /*cells*/) const {
    expect_count(2, 2);
    const Shape& image = shape(0, ValueKind::kImage, 2);
    expect_scalar(1);
    return {.kind = ValueKind::kDense,
            .shape = {ceil_div(image[0], exposure::kCellSize), ceil_div(image[1], exposure::kCellSize)}};
  }

  Value operator()(const op::Exposure& /*exposure*/) const {
    expect_count(2, 2);
    expect(0, ValueKind::kDense, 2);
    expect_scalar(1);
    return {.kind = ValueKind::kDense, .shape = {1}};
  }

  Value operator()(const op::Encode& encode) const {
    expect_count(2, 4);
    require(encode.sources.size() + 1 == operands_.size(), "each image needs one description");
    expect(0, ValueKind::kDense, 1);
    for (size_t i = 1; i < operands_.size(); ++i) {
      const Shape& image = shape(i, ValueKind::kImage, 2);
      require(image == operands_[1].shape, "the images differ in size");
      require(image[0] <= encode.height && image[1] <= encode.width, "the images exceed the padded size");
    }
    return features(3 * static_cast<int64_t>(encode.sources.size()), encode.height, encode.width);
  }

  Value operator()(const op::Decode& decode) const {
    expect_count(2, 3);
    const Shape& input = shape(0, ValueKind::kFeatures, 4);
    expect(1, ValueKind::kDense, 1);
    const Shape image{decode.height, decode.width};
    require(input[1] == 3, "an image is made from 3 channels, but '", operands_[0].name, "' has ", input[1]);
    require(input[2] >= image[0] && input[3] >= image[1], "'", operands_[0].name,
            "' is smaller than the image");
    require(operands_.size() == 2 || shape(2, ValueKind::kImage, 2) == image,
            "the alpha image differs in size");
    return {.kind = ValueKind::kImage, .shape = image};
  }

 private:
  void expect_count(size_t least, size_t most) const {
    require(operands_.size() >= least && operands_.size() <= most, "it cannot take ", operands_.size(),
            " inputs");
  }

  void expect(size_t index, ValueKind kind, size_t rank) const {
    const Value& operand = operands_[index];
    require(operand.kind == kind, "'", operand.name, "' must ",
            kind == ValueKind::kConstant ? "be a weight" : "be another kind of value");
    require(operand.shape.size() == rank, "'", operand.name, "' is ", to_string(operand.shape),
            ", but must have rank ", rank);
    require(element_count(operand.shape) > 0, "'", operand.name, "' is empty");
    require(kind != ValueKind::kFeatures || operand.shape[0] == 1, "'", operand.name,
            "' must have a batch of 1");
  }

  void expect_scalar(size_t index) const { expect(index, ValueKind::kParameter, 0); }

  [[nodiscard]] const Shape& shape(size_t index, ValueKind kind, size_t rank) const {
    expect(index, kind, rank);
    return operands_[index].shape;
  }

  [[nodiscard]] const Shape& only_features() const {
    expect_count(1, 1);
    return shape(0, ValueKind::kFeatures, 4);
  }

  const std::vector<Value>& operands_;
};

}  // namespace

Value infer_result(const op::Operator& op, const std::vector<Value>& operands) {
  return std::visit(Inference(operands), op);
}

}  // namespace mf
