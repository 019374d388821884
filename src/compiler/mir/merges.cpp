// Merges convolutions that read the same source into one with more outputs.
#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "compiler/mir/mover.h"

namespace mf {
namespace {

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

bool are_alike(const work::Filter& a, const work::Filter& b) {
  return a.geometry == b.geometry && a.picks == b.picks && a.geometry.groups == 1 &&
         a.weights->type == b.weights->type &&
         std::equal(a.weights->shape.begin() + 1, a.weights->shape.end(), b.weights->shape.begin() + 1);
}

bool are_alike(const work::Conv& a, const work::Conv& b) {
  return are_alike(a.filter, b.filter) && a.epilogue.activation == b.epilogue.activation;
}

bool are_alike(const work::QuantizedConv& a, const work::QuantizedConv& b) {
  const auto form = [](const work::QuantizedConv& conv) {
    const op::Rescale& rescale = *conv.rescale;
    return std::tuple(conv.upsamples, conv.input_zero, conv.tables.empty(), rescale.type,
                      rescale.scales.empty(), rescale.rounds_twice, rescale.lowest, rescale.highest);
  };
  return are_alike(a.filter, b.filter) && a.rescale && b.rescale && form(a) == form(b);
}

void append(work::Filter& filter, const work::Filter& more) {
  Tensor weights = *filter.weights;
  weights.shape[0] += more.weights->shape[0];
  append(weights.bytes, more.weights->bytes);
  filter.weights = std::make_shared<const Tensor>(std::move(weights));
}

void append(work::Conv& conv, const work::Conv& more) {
  append(conv.filter, more.filter);
  append(conv.bias, more.bias);
}

void append(work::QuantizedConv& conv, const work::QuantizedConv& more) {
  append(conv.filter, more.filter);
  append(conv.bias, more.bias);
  append(conv.weight_zeros, more.weight_zeros);
  append(conv.rescale->scales, more.rescale->scales);
  append(conv.rescale->multipliers, more.rescale->multipliers);
  append(conv.rescale->shifts, more.rescale->shifts);
  append(conv.rescale->zeros, more.rescale->zeros);
  for (const int table : more.table_of) conv.table_of.push_back(static_cast<int>(conv.tables.size()) + table);
  append(conv.tables, more.tables);
}

// Both outputs as one view, if the second's channels lie right after the first's.
std::optional<Strided> side_by_side(Strided first, const Strided& second) {
  if (first.value != second.value || first.strides != second.strides ||
      second.offset != first.offset + first.shape[3])
    return std::nullopt;
  first.shape[3] += second.shape[3];
  return first;
}

// Gives the first MIR step a new output with room for both.
bool move_together(Mir& mir, Mover& mover, MirStep& first, MirStep& second) {
  const ElementType type = mir.type_of(first.output);
  const int64_t channels = first.output.shape[3];
  Shape shape = first.output.shape;
  shape[3] += second.output.shape[3];
  // Kernels move four channels at a time where they are aligned, and a device binds only so much.
  const uint64_t bytes = element_count(shape) * size_of(type);
  if (channels % 4 != 0 || shape[3] % 4 != 0 ||
      bytes > std::min<uint64_t>(mir.plan.target.max_value_bytes, 1U << 30))
    return false;
  // The tensor is added only once the move is certain.
  const Strided both = laid_out(static_cast<int>(mir.plan.values.size()), shape, row_major_order(4));
  const auto front = mover.plan_move(first.output, viewed(both, op::Slice{3, 0, channels}), nullptr);
  const auto back =
      mover.plan_move(second.output, viewed(both, op::Slice{3, channels, shape[3] - channels}), nullptr);
  if (!front || !back) return false;
  mover.move(first.output.value, both.value, *front);
  mover.move(second.output.value, both.value, *back);
  first.output = mir.add_tensor(first.name, type, shape, row_major_order(4));
  return true;
}

template <class Work>
void merge_pair(Mir& mir, Mover& mover, MirStep& first, MirStep& second) {
  Work* work = first.work<Work>();
  Work* other = second.work<Work>();
  if (work == nullptr || other == nullptr || first.inputs.size() != 1 || first.inputs != second.inputs ||
      mir.type_of(first.output) != mir.type_of(second.output) || !are_alike(*work, *other)) {
    return;
  }
  if (const auto both = side_by_side(second.output, first.output)) {
    std::swap(*work, *other);
    first.output = *both;
  } else if (const auto in_order = side_by_side(first.output, second.output)) {
    first.output = *in_order;
  } else if (!move_together(mir, mover, first, second)) {
    return;
  }
  append(*work, *other);
  second.drop();
}

void merge_into(Mir& mir, Mover& mover, MirStep& first, std::span<MirStep* const> others) {
  // One that was not beside the first may be so once another has joined.
  for (int64_t channels = 0; std::exchange(channels, first.output.shape[3]) != first.output.shape[3];) {
    for (MirStep* second : others) {
      merge_pair<work::Conv>(mir, mover, first, *second);
      merge_pair<work::QuantizedConv>(mir, mover, first, *second);
    }
  }
}

// A filter's taps, counted from the position of its output.
Rect window_of(const work::Filter& filter) {
  const std::array<int, 4>& pad = filter.geometry.pad;
  const Shape& weights = filter.weights->shape;
  return {-pad[1], -pad[0], static_cast<int>(weights[2]) - pad[1], static_cast<int>(weights[1]) - pad[0]};
}

// The window in which these are one convolution, if that pays.
std::optional<Rect> shared_window(const Mir& mir, std::span<MirStep* const> steps) {
  MirStep& first = *steps[0];
  const work::Conv& model = *first.work<work::Conv>();
  Rect shared = window_of(model.filter);
  int64_t outputs = 0;
  for (MirStep* step : steps) {
    const work::Conv& conv = *step->work<work::Conv>();
    if (step->inputs.size() != 1 || step->inputs != first.inputs ||
        !std::equal(first.output.shape.begin(), first.output.shape.end() - 1, step->output.shape.begin()) ||
        mir.type_of(step->output) != mir.type_of(first.output) ||
        conv.filter.geometry != op::Conv{.pad = conv.filter.geometry.pad} ||
        conv.filter.picks != model.filter.picks || conv.filter.weights->type != model.filter.weights->type ||
        conv.epilogue.activation != model.epilogue.activation)
      return std::nullopt;
    const Rect own = window_of(conv.filter);
    shared = {std::min(shared.x0, own.x0), std::min(shared.y0, own.y0), std::max(shared.x1, own.x1),
              std::max(shared.y1, own.y1)};
    outputs += step->output.shape[3];
  }
  bool differ = false;
  for (MirStep* step : steps) {
    const Rect own = window_of(step->work<work::Conv>()->filter);
    if (own.width() + 1 < shared.width() || own.height() + 1 < shared.height()) return std::nullopt;
    differ |= own != shared;
  }
  // Together they get Winograd's tiles, or fill vectors that they would leave half empty. With fewer outputs,
  // the kernel for narrow convolutions is faster.
  const bool pays = shared.width() == 3 && shared.height() == 3 ? outputs > 8 : outputs > 12 && outputs <= 32;
  return differ && pays ? std::optional(shared) : std::nullopt;
}

void widen(work::Filter& filter, const Rect& window) {
  const Rect own = window_of(filter);
  const int64_t outputs = filter.weights->shape[0];
  const int64_t inputs = filter.weights->shape[3];
  const Shape shape{outputs, window.height(), window.width(), inputs};
  std::vector<float> given = filter.weights->to_floats();
  std::ranges::replace(given, -0.0F, 0.0F);
  std::vector<float> weights(element_count(shape), -0.0F);
  const int64_t run = own.width() * inputs;
  for (int64_t output = 0; output < outputs; ++output) {
    for (int y = 0; y < own.height(); ++y) {
      const int64_t row = output * window.height() + own.y0 - window.y0 + y;
      std::copy_n(&given[(output * own.height() + y) * run], run,
                  &weights[(row * window.width() + own.x0 - window.x0) * inputs]);
    }
  }
  filter.weights = std::make_shared<const Tensor>(Tensor::from_floats(shape, weights, filter.weights->type));
  std::array<int, 4>& pad = filter.geometry.pad;
  pad = {-window.y0, -window.x0, pad[2] + window.y1 - own.y1, pad[3] + window.x1 - own.x1};
}

void merge_in_window(Mir& mir, Mover& mover, std::span<MirStep* const> steps, const Rect& window) {
  MirStep& first = *steps[0];
  const ElementType type = mir.type_of(first.output);
  Shape shape = first.output.shape;
  for (const MirStep* step : steps.subspan(1)) shape[3] += step->output.shape[3];
  if (element_count(shape) > kMaxStepElements) return;
  // The tensor is added only once the moves are certain.
  const Strided all = laid_out(static_cast<int>(mir.plan.values.size()), shape, row_major_order(4));
  std::vector<Mover::Changes> moves;
  op::Slice place{3};
  for (const MirStep* step : steps) {
    place.start += std::exchange(place.count, step->output.shape[3]);
    std::optional<Mover::Changes> changes = mover.plan_move(step->output, viewed(all, place), nullptr);
    if (!changes) return;
    moves.push_back(std::move(*changes));
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    mover.move(steps[i]->output.value, all.value, moves[i]);
    work::Conv& conv = *steps[i]->work<work::Conv>();
    widen(conv.filter, window);
    if (i == 0) continue;
    append(*first.work<work::Conv>(), conv);
    steps[i]->drop();
  }
  first.output = mir.add_tensor(first.name, type, shape, row_major_order(4));
}

}  // namespace

void clear_negative_zeros(Mir& mir) {
  for (MirStep& step : mir.steps) {
    work::Conv* conv = step.work<work::Conv>();
    // A filter of one tap has no gaps.
    if (conv == nullptr || conv->filter.weights->shape[1] * conv->filter.weights->shape[2] == 1) continue;
    std::shared_ptr<const Tensor>& weights = conv->filter.weights;
    std::vector<float> values = weights->to_floats();
    if (std::ranges::none_of(values, [](float value) { return value == 0 && std::signbit(value); })) continue;
    std::ranges::replace(values, -0.0F, 0.0F);
    weights = std::make_shared<const Tensor>(Tensor::from_floats(weights->shape, values, weights->type));
  }
}

void merge_phases(Mir& mir) {
  // On each of two axes, some phases have one tap more than the rest.
  constexpr size_t kMostPhases = 4;
  // The phases of one node share its name.
  std::map<std::pair<int, std::string>, std::vector<MirStep*>> readers;
  for (MirStep& step : mir.steps) {
    if (step.does<work::Conv>()) readers[{step.inputs[0].value, step.name}].push_back(&step);
  }
  std::erase_if(readers, [](const decltype(readers)::value_type& each) {
    return each.second.size() < 2 || each.second.size() > kMostPhases;
  });
  if (readers.empty()) return;
  Mover mover(mir);
  for (const std::vector<MirStep*>& convs : std::views::values(readers)) {
    if (const std::optional<Rect> window = shared_window(mir, convs))
      merge_in_window(mir, mover, convs, *window);
  }
  drop_dead_steps(mir);
}

void merge_siblings(Mir& mir) {
  // Merging more gains little time, and would hold all their results at once. Each merge also copies the
  // weights.
  constexpr size_t kMostSiblings = 16;
  std::map<int, std::vector<MirStep*>> readers;
  for (MirStep& step : mir.steps) {
    if (step.does<work::Conv>() || step.does<work::QuantizedConv>())
      readers[step.inputs[0].value].push_back(&step);
  }
  Mover mover(mir);
  for (const std::vector<MirStep*>& convs : std::views::values(readers)) {
    for (size_t i = 0; i < convs.size(); ++i) {
      if (!convs[i]->is_dropped())
        merge_into(mir, mover, *convs[i],
                   std::span(convs).subspan(i + 1, std::min(convs.size() - i, kMostSiblings) - 1));
    }
  }
  drop_dead_steps(mir);
}

}  // namespace mf
