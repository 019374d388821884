// The operators that move elements about.
#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

void copy_element(const Array& from, int64_t source, Array& to, int64_t target) {
  if (is_float(from.type)) {
    to.elements[target] = from.elements[source];
  } else {
    to.integers[target] = from.integers[source];
  }
}

// `find` turns a position in the result into one in the input. Where it returns false, the result is 0.
template <class Find>
void fetch(const Array& input, Array& result, const Find& find) {
  Position source;
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    source = position;
    if (find(position, source)) copy_element(input, number_of(input.shape, source), result, number);
  });
}

}  // namespace

void compute(const op::Reshape& /*reshape*/, Inputs inputs, Array& result) {
  result.elements = inputs[0]->elements;
  result.integers = inputs[0]->integers;
}

void compute(const op::Transpose& transpose, Inputs inputs, Array& result) {
  fetch(*inputs[0], result, [&](const Position& position, Position& source) {
    for (size_t axis = 0; axis < position.size(); ++axis) source[transpose.order[axis]] = position[axis];
    return true;
  });
}

void compute(const op::Slice& slice, Inputs inputs, Array& result) {
  fetch(*inputs[0], result, [&](const Position& position, Position& source) {
    source[slice.axis] = slice.start + position[slice.axis] * slice.step;
    return true;
  });
}

void compute(const op::Expand& /*expand*/, Inputs inputs, Array& result) {
  fetch(*inputs[0], result, [](const Position& /*position*/, Position& /*source*/) { return true; });
}

void compute(const op::Windows& windows, Inputs inputs, Array& result) {
  fetch(*inputs[0], result, [&](const Position& position, Position& source) {
    source[windows.axis] = position[windows.axis] * windows.stride + position.back() * windows.dilation;
    source.pop_back();
    return true;
  });
}

void compute(const op::Concat& concat, Inputs inputs, Array& result) {
  int64_t start = 0;
  Position target;
  for (const Array* part : inputs) {
    for_each_position(part->shape, [&](int64_t number, const Position& position) {
      target = position;
      target[concat.axis] += start;
      copy_element(*part, number, result, number_of(result.shape, target));
    });
    start += part->shape[concat.axis];
  }
}

void compute(const op::Gather& gather, Inputs inputs, Array& result) {
  const Array& indices = *inputs[1];
  const int64_t extent = inputs[0]->shape[gather.axis];
  Position within;
  fetch(*inputs[0], result, [&](const Position& position, Position& source) {
    within = position;
    if (!gather.per_element) {
      const auto first = source.begin() + gather.axis;
      within.assign(first, first + std::ssize(indices.shape));
      source.insert(source.erase(first, first + std::ssize(indices.shape)), 0);
    }
    const int64_t index = indices.integers[number_of(indices.shape, within)];
    source[gather.axis] = index < 0 ? index + extent : index;
    return index >= -extent && index < extent;
  });
}

void compute(const op::Resample& resample, Inputs inputs, Array& result) {
  using Combine = op::Resample::Combine;
  const Array& input = *inputs[0];
  Shape taps;
  for (const op::Resample::Axis& table : resample.axes) taps.push_back(table.taps);
  Position source;
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    for (const op::Resample::Axis& table : resample.axes) {
      if (table.indices[position[table.axis] * table.taps] == op::Resample::kFill)
        return set_real(result, number, resample.fill);
    }
    source = position;
    double combined = resample.combine == Combine::kMax ? -kInfinity : 0;
    for_each_position(taps, [&](int64_t /*tap_number*/, const Position& tap) {
      double weight = 1;
      for (size_t i = 0; i < tap.size(); ++i) {
        const op::Resample::Axis& table = resample.axes[i];
        const int64_t entry = position[table.axis] * table.taps + tap[i];
        source[table.axis] = table.indices[entry];
        if (resample.combine == Combine::kSum) weight *= table.weights[entry];
      }
      const double value = real_at(input, number_of(input.shape, source));
      combined = resample.combine == Combine::kMax ? apply({Function::kMax}, combined, value)
                                                   : combined + weight * value;
    });
    if (resample.combine == Combine::kPick)
      return copy_element(input, number_of(input.shape, source), result, number);
    set_real(result, number, combined);
  });
}

}  // namespace mf::reference
