// ConvTranspose. Along an axis, weight k carries input i to position  i * stride + k * dilation.  So position
// q * stride + phase  reads a few inputs at fixed distances from q, which makes each phase a plain
// convolution.
#include <map>
#include <numeric>

#include "base/arithmetic.h"
#include "import/lowering/convolution.h"
#include "import/lowering/resampling.h"

namespace mf::lowering {
namespace {

int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

// The window of a transposed convolution, whose padding is what is cut from the full result.
Window read_transposed_window(const NodeReader& node, const Shape& input, const Shape& kernel) {
  Window window = read_window(node, kernel);
  const size_t count = window.size();
  const Ints extra = node.sizes("output_padding", count, 0, 0);
  const std::string mode = node.word("auto_pad", "NOTSET");
  // Some exporters give the batch and the channels too.
  const size_t given = node.ints("output_shape").size() == count + 2 ? count + 2 : count;
  const Ints wanted = part_of(node.sizes("output_shape", given, 0, 0), given - count);
  for (size_t i = 0; i < count; ++i) {
    WindowAxis& axis = window[i];
    require(input[2 + i] > 0 && input[2 + i] <= INT32_MAX, "the input cannot be ", to_string(input));
    if (node.has("output_shape") || mode.starts_with("SAME")) {
      const int64_t total = (input[2 + i] - 1) * axis.stride + axis.reach() + extra[i] -
                            (node.has("output_shape") ? wanted[i] : input[2 + i] * axis.stride);
      axis.before = std::max<int64_t>(mode == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      axis.after = total - axis.before;
    } else if (mode == "VALID") {
      axis.before = axis.after = 0;
    }
    axis.after -= extra[i];
  }
  return window;
}

// Neighbouring phases that read the same inputs, and so are one convolution with that many times the
// channels. Others could join them with weights of 0, but those would turn an infinity into NaN.
struct Phases {
  int64_t count = 0;
  int64_t taps = 0;     // 0 for phases that no weight reaches.
  int64_t nearest = 0;  // The least distance from q.
  Ints first_weights;   // For each phase.
};

// One spatial axis. The plain convolutions all make the same range of q.
class PhasedAxis {
 public:
  PhasedAxis(Emitter& g, const WindowAxis& axis, int64_t inputs)
      : axis_(axis),
        inputs_(inputs),
        extent_((inputs - 1) * axis.stride + axis.reach() - axis.before - axis.after),
        weight_step_(axis.stride / std::gcd(axis.stride, axis.dilation)),
        input_step_(axis.dilation / std::gcd(axis.stride, axis.dilation)),
        first_(axis.before / axis.stride),
        last_(floor_div(axis.before + extent_ - 1, axis.stride)) {
    require(extent_ > 0, "the padding leaves nothing of the result");
    g.spend(std::min(axis.size, weight_step_));
    find_phases();
    // A convolution cannot pad by less than 0.
    for (const Phases& each : phases_) {
      if (each.taps == 0) continue;
      first_ = std::min(first_, farthest(each));
      last_ = std::max(last_, inputs - 1 + each.nearest);
    }
  }

  [[nodiscard]] const std::vector<Phases>& phases() const { return phases_; }
  [[nodiscard]] int64_t positions() const { return last_ - first_ + 1; }

  [[nodiscard]] WindowAxis window(const Phases& phases) const {
    return {.size = phases.taps,
            .dilation = phases.taps > 1 ? input_step_ : 1,
            .before = farthest(phases) - first_,
            .after = last_ - phases.nearest - (inputs_ - 1)};
  }
  // For `index` counting the taps of one phase after another.
  [[nodiscard]] int64_t weight(const Phases& phases, int64_t index) const {
    return phases.first_weights[index / phases.taps] + (phases.taps - 1 - index % phases.taps) * weight_step_;
  }
  // Cuts the result out of all the phases of all the positions.
  ValueId crop(Emitter& g, ValueId y, int axis) const {
    return g.slice(y, axis, axis_.before - first_ * axis_.stride, extent_);
  }

 private:
  [[nodiscard]] int64_t farthest(const Phases& phases) const {
    return phases.nearest + (phases.taps - 1) * input_step_;
  }

  void find_phases() {
    std::map<int64_t, int64_t> first_weights;
    for (int64_t k = 0; k < std::min(axis_.size, weight_step_); ++k)
      first_weights[k * axis_.dilation % axis_.stride] = k;
    int64_t next = 0;
    for (const auto& [phase, k] : first_weights) {
      if (phase > next) phases_.push_back({phase - next});
      const Phases own{0, ceil_div(axis_.size - k, weight_step_), k * axis_.dilation / axis_.stride};
      if (phases_.empty() || phases_.back().taps != own.taps || phases_.back().nearest != own.nearest)
        phases_.push_back(own);
      ++phases_.back().count;
      phases_.back().first_weights.push_back(k);
      next = phase + 1;
    }
    if (next < axis_.stride) phases_.push_back({axis_.stride - next});
  }

  WindowAxis axis_;
  int64_t inputs_;
  int64_t extent_;
  // From one tap of a phase to the next.
  int64_t weight_step_;
  int64_t input_step_;
  // Of q.
  int64_t first_;
  int64_t last_;
  std::vector<Phases> phases_;
};

class TransposedConvolution {
 public:
  TransposedConvolution(Emitter& g, const NodeReader& node)
      : g_(g),
        input_(node.input(0, 3, 5)),
        weights_(node.input(1, g.rank(input_))),
        bias_(node.optional_input(2)),
        groups_(node.sizes("group", 1, 1, 1)[0]),
        outputs_(g.extent(weights_, 1)) {
    const Shape input = g.shape(input_);
    require(g.extent(weights_, 0) == input[1] && input[1] % groups_ == 0, "'", g.name(weights_), "' takes ",
            g.extent(weights_, 0), " channels in ", groups_, " groups, but '", g.name(input_), "' has ",
            input[1]);
    check_bias(g, bias_, element_count({groups_, outputs_}));
    for (const WindowAxis& axis : read_transposed_window(node, input, part_of(g.shape(weights_), 2)))
      axes_.emplace_back(g, axis, input[2 + axes_.size()]);
  }

  ValueId lower() {
    ValueId y = join({});
    const Shape phased = g_.shape(y);
    Shape whole = part_of(phased, 0, 2);
    for (size_t i = 2; i < phased.size(); i += 2) whole.push_back(phased[i] * phased[i + 1]);
    y = g_.reshape(y, whole);
    for (int i = 0; i < std::ssize(axes_); ++i) y = axes_[i].crop(g_, y, 2 + i);
    return y;
  }

 private:
  using Choice = std::vector<const Phases*>;

  // The chosen phases of the first axes, with all of the others: [batch, channels, q, phase, q, phase, ...].
  ValueId join(Choice chosen) {
    const auto axis = static_cast<int>(chosen.size());
    if (axis == std::ssize(axes_)) return part(chosen);
    Values parts;
    chosen.emplace_back();
    for (const Phases& phases : axes_[axis].phases()) {
      chosen.back() = &phases;
      parts.push_back(join(chosen));
    }
    return g_.concat(parts, 3 + 2 * axis);
  }

  ValueId part(const Choice& chosen) {
    Shape result{g_.extent(input_, 0), groups_ * outputs_};
    for (size_t i = 0; i < axes_.size(); ++i)
      result.insert(result.end(), {axes_[i].positions(), chosen[i]->count});
    if (std::ranges::count(chosen, 0, &Phases::taps) == 0) return convolve_phases(chosen, result);
    const auto rank = static_cast<int>(result.size());
    return g_.expand(bias_ == kAbsent ? g_.scalar_like(0, input_) : g_.along(bias_, 1, rank), result);
  }

  ValueId convolve_phases(const Choice& chosen, const Shape& result) {
    const auto count = static_cast<int>(axes_.size());
    const int64_t inputs = g_.extent(input_, 1) / groups_;
    Convolution plain{.input = input_, .groups = groups_};
    std::vector<Table> tables;
    Shape phases;
    Shape taps;
    Shape weights_split{groups_, inputs, outputs_};
    for (int i = 0; i < count; ++i) {
      const Phases& own = *chosen[i];
      tables.push_back(make_picks(g_, weights_, 2 + i, own.count * own.taps,
                                  [&](int64_t index) { return axes_[i].weight(own, index); }));
      plain.window.push_back(axes_[i].window(own));
      phases.push_back(own.count);
      taps.push_back(own.taps);
      weights_split.insert(weights_split.end(), {own.count, own.taps});
    }

    // Channels go by group, phase and output, so that each pixel of the result has its channels together.
    std::vector<int> weights_order{0};
    std::vector<int> result_order{0, 1, 2 + count};
    for (int i = 0; i < count; ++i) weights_order.push_back(3 + 2 * i);
    weights_order.insert(weights_order.end(), {2, 1});
    for (int i = 0; i < count; ++i) {
      weights_order.push_back(4 + 2 * i);
      result_order.insert(result_order.end(), {3 + count + i, 2 + i});
    }
    const Shape channels{groups_, element_count(phases), outputs_};
    plain.weights = g_.rearrange(resample(g_, weights_, Combine::kPick, std::move(tables)), weights_split,
                                 weights_order, joined({{element_count(channels), inputs}, taps}));
    ValueId bias = bias_;
    if (bias != kAbsent)
      bias = g_.reshape(g_.expand(g_.reshape(bias, {groups_, 1, outputs_}), channels),
                        {element_count(channels)});

    const ValueId y = convolve(g_, plain, bias);
    return g_.rearrange(y, joined({{result[0], groups_}, phases, {outputs_}, part_of(g_.shape(y), 2)}),
                        result_order, result);
  }

  Emitter& g_;
  ValueId input_;
  ValueId weights_;
  ValueId bias_;
  int64_t groups_;
  int64_t outputs_;  // Of each group.
  std::vector<PhasedAxis> axes_;
};

}  // namespace

ValueId conv_transpose(Emitter& g, NodeReader& node) { return TransposedConvolution(g, node).lower(); }

}  // namespace mf::lowering
