#include "support/random_graphs.h"

#include <numeric>

namespace mf::test {
namespace {

using enum Function;

class GraphDrawer {
 public:
  explicit GraphDrawer(unsigned seed)
      : net_(seed), type_(seed % 4 == 3 ? ElementType::kInt8 : ElementType::kFloat32) {}

  TensorCase draw() && {
    // Large enough, now and then, for convolutions to run on blocked tensors.
    const int side = one_in(4) ? 24 : 6;
    values_.push_back(
        input({between(1, 3) / 3 + 1, 4 * between(1, 4) - (one_in(3) ? 1 : 0), side, side + between(0, 3)}));
    for (int count = between(4, 16); count > 0; --count) {
      const ValueId result = is_float(type_) ? float_node(pick()) : byte_node(pick());
      if (element_count(net_.shape(result)) <= kMostElements) values_.push_back(result);
    }
    net_.output(values_.back());
    for (const ValueId id : values_)
      if (one_in(5)) net_.output(id);
    return std::move(net_);
  }

 private:
  // The reference evaluator is slow.
  static constexpr int64_t kMostElements = 24'000;

  int between(int low, int64_t high) { return low + static_cast<int>(net_.random() % (high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }
  int rank(ValueId id) { return static_cast<int>(net_.shape(id).size()); }
  int any_axis(ValueId id) { return between(0, rank(id) - 1); }
  ValueId input(Shape shape) {
    const double reach = is_float(type_) ? 1 : 127;
    return net_.input(std::move(shape), type_, -reach, reach);
  }
  ValueId pick() { return one_in(3) ? values_[between(0, std::ssize(values_) - 1)] : values_.back(); }

  // An earlier value of this shape, or else a new input.
  ValueId partner(const Shape& shape) {
    std::vector<ValueId> fitting;
    std::ranges::copy_if(values_, std::back_inserter(fitting),
                         [&](ValueId id) { return net_.shape(id) == shape; });
    return fitting.empty() || one_in(6) ? input(shape) : fitting[between(0, std::ssize(fitting) - 1)];
  }

  ValueId reshape(ValueId x, int new_rank) {
    Shape shape(new_rank, 1);
    int axis = 0;
    for (int64_t extent : net_.shape(x)) {
      for (int64_t factor = 2; extent > 1; ++factor) {
        for (; extent % factor == 0; extent /= factor) {
          shape[axis] *= factor;
          axis = std::min(axis + (one_in(3) ? 1 : 0), new_rank - 1);
        }
      }
    }
    return net_.add(op::Reshape{shape}, {x});
  }
  ValueId as_maps(ValueId x) { return rank(x) == 4 ? x : reshape(x, 4); }

  ValueId transpose(ValueId x) {
    op::Transpose transpose{std::vector<int>(rank(x))};
    std::iota(transpose.order.begin(), transpose.order.end(), 0);
    for (int i = rank(x) - 1; i > 0; --i) std::swap(transpose.order[i], transpose.order[between(0, i)]);
    return net_.add(transpose, {x});
  }

  ValueId slice(ValueId x) {
    const int axis = any_axis(x);
    const int64_t extent = net_.shape(x)[axis];
    const int64_t start = between(0, extent / 2);
    const int64_t step = one_in(3) ? 2 : 1;
    const int64_t count = between(1, (extent - start + step - 1) / step);
    return net_.add(
        one_in(4) ? op::Slice{axis, extent - 1 - start, count, -step} : op::Slice{axis, start, count, step},
        {x});
  }

  ValueId pad(ValueId x) {
    op::Resample resample;
    for (const int axis : {2, 3}) {
      op::Resample::Axis& table = resample.axes.emplace_back(axis);
      const auto extent = static_cast<int>(net_.shape(x)[axis]);
      const bool repeats_edge = one_in(3);
      for (int i = -between(0, 2); i < extent + 1; ++i)
        table.indices.push_back(i >= 0 && i < extent ? i
                                : repeats_edge       ? std::clamp(i, 0, extent - 1)
                                                     : op::Resample::kFill);
    }
    return net_.add(resample, {x});
  }

  ValueId move(ValueId x) {
    const Shape shape = net_.shape(x);
    const int axis = any_axis(x);
    switch (between(0, 9)) {
      case 0: return reshape(x, between(2, 5));
      case 1:
      case 2: return transpose(x);
      case 3: return slice(x);
      case 4:
      case 5: return net_.add(op::Concat{axis}, {x, partner(shape)});
      case 6:
        return net_.add(op::Gather{axis},
                        {x, net_.input({3}, ElementType::kInt32, 0, static_cast<double>(shape[axis] - 1))});
      case 7: return pad(as_maps(x));
      default:
        x = as_maps(x);
        const bool pools = std::min(net_.shape(x)[2], net_.shape(x)[3]) > 1 && one_in(2);
        return net_.add(pools ? op::max_pool_2x2(net_.shape(x)) : op::upsample_2x2(net_.shape(x)), {x});
    }
  }

  // One convolution, or siblings that are then stacked in either order.
  ValueId convolve(ValueId x) {
    x = as_maps(x);
    const Shape shape = net_.shape(x);
    if (shape[1] > 64) return x;
    const int side = one_in(3) ? 1 : 3;
    const int margin = std::min(shape[2], shape[3]) >= side && one_in(4) ? 0 : side / 2;
    const int stride = one_in(4) ? 2 : 1;
    const bool is_depthwise = one_in(6);
    const op::Conv geometry{{stride, stride},
                            {1, 1},
                            {margin, margin, margin, margin},
                            is_depthwise ? static_cast<int>(shape[1]) : 1};
    const int64_t channels = is_depthwise ? shape[1] : 4 * between(1, 4) + (one_in(4) ? 1 : 0);
    const ValueId first = is_float(type_) ? net_.conv(x, channels, side, geometry)
                                          : net_.quantized_conv(x, channels, side, geometry, one_in(2));
    if (!one_in(3)) return first;
    Node sibling = net_.graph.nodes().back();
    const Value weights = net_.graph.value(sibling.inputs[1]);
    const double reach = is_float(type_) ? 0.2 : 127;
    sibling.inputs[1] = net_.constant(net_.draw(weights.shape, weights.type, -reach, reach));
    const ValueId second = net_.add(sibling.op, sibling.inputs);
    values_.push_back(first);
    return one_in(3)
               ? second
               : net_.add(op::Concat{1}, one_in(2) ? std::vector{first, second} : std::vector{second, first});
  }

  ValueId byte_node(ValueId x) {
    switch (between(0, 5)) {
      case 0: return net_.table(x);
      case 1: return net_.apply(one_in(2) ? kAdd : kMax, {x, partner(net_.shape(x))});
      case 2:
      case 3: return convolve(x);
      default: return move(x);
    }
  }

  ValueId combine(ValueId x) {
    constexpr std::array kFunctions{kAdd, kAdd, kSub, kMul, kMax};
    Shape shape = net_.shape(x);
    const bool is_broadcast = one_in(2);
    const int kept = one_in(2) ? 1 : any_axis(x);
    for (int axis = 0; axis < rank(x) && is_broadcast; ++axis) shape[axis] = axis == kept ? shape[axis] : 1;
    const ValueId other = is_broadcast && !one_in(4) ? net_.constant(net_.draw(shape)) : partner(shape);
    return net_.apply(kFunctions[between(0, 4)], one_in(3) ? std::vector{other, x} : std::vector{x, other});
  }

  ValueId attend(ValueId x) {
    const Shape shape = net_.shape(x);
    if (shape.at(rank(x) - 2) > 64) return x;
    op::Transpose swapped{std::vector<int>(shape.size())};
    std::iota(swapped.order.begin(), swapped.order.end(), 0);
    std::swap(swapped.order.back(), swapped.order.end()[-2]);
    ValueId scores = net_.add(op::MatMul{}, {x, net_.add(swapped, {partner(shape)})});
    scores = net_.apply(kDiv, {scores, net_.scalar(static_cast<float>(shape.back()))});
    if (one_in(2)) scores = combine(scores);
    if (one_in(4)) values_.push_back(scores);
    const ValueId weights = net_.add(op::Normalize{op::Normalize::Kind::kSoftmax, rank(x) - 1}, {scores});
    return net_.add(op::MatMul{}, {weights, partner(shape)});
  }

  ValueId float_node(ValueId x) {
    constexpr std::array kFunctions{kClip, kClip, kTanh, kGelu, kSigmoid, kNeg, kLeakyRelu, kHardSwish};
    const int axis = any_axis(x);
    switch (between(0, 15)) {
      case 0:
      case 1: {
        const Function function = kFunctions[between(0, 7)];
        return net_.add(function == kClip ? op::kRelu : op::Elementwise{function, 0.25F}, {x});
      }
      case 2:
      case 3:
      case 4: return combine(x);
      case 5:
      case 6:
      case 7: return convolve(x);
      case 8: return net_.linear(x, int64_t{4} * between(1, 5));
      case 9: return attend(x);
      case 10: {
        const auto kind = one_in(2) ? op::Reduce::Kind::kSum : op::Reduce::Kind::kMax;
        const float scale = kind == op::Reduce::Kind::kSum ? 1 / static_cast<float>(net_.shape(x)[axis]) : 1;
        return net_.apply(kAdd, {x, net_.add(op::Reduce{kind, {axis}, scale}, {x})});
      }
      case 11:
        return net_.add(op::Normalize{static_cast<op::Normalize::Kind>(between(0, 2)), axis, 0.25F}, {x});
      default: return move(x);
    }
  }

  TensorCase net_;
  ElementType type_;
  std::vector<ValueId> values_;
};

}  // namespace

TensorCase random_graph(unsigned seed) { return GraphDrawer(seed).draw(); }

}  // namespace mf::test
