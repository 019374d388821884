#include "ir/strided.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace mf {
namespace {

// The axes [from, from_end) of one shape hold the same elements as the axes [to, to_end) of another.
struct Group {
  int from = 0;
  int from_end = 0;
  int to = 0;
  int to_end = 0;
};

// The shapes have the same number of elements, and not 0. Trailing axes of extent 1 are in no group.
std::vector<Group> group_axes(const Shape& from, const Shape& to) {
  std::vector<Group> groups;
  for (Group group; group.from < std::ssize(from) && group.to < std::ssize(to);) {
    int64_t left = from[group.from_end++];
    int64_t right = to[group.to_end++];
    while (left != right) left < right ? left *= from[group.from_end++] : right *= to[group.to_end++];
    groups.push_back(group);
    group.from = group.from_end;
    group.to = group.to_end;
  }
  return groups;
}

}  // namespace

int64_t Strided::distinct_elements() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank(); ++axis) count *= strides[axis] == 0 ? 1 : shape[axis];
  return count;
}

void Strided::insert_axis(int axis, int64_t extent, int64_t stride) {
  shape.insert(shape.begin() + axis, extent);
  strides.insert(strides.begin() + axis, stride);
}

void Strided::erase_axis(int axis) {
  shape.erase(shape.begin() + axis);
  strides.erase(strides.begin() + axis);
}

AxisOrder row_major_order(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder order_of(const Strided& view) {
  // An axis whose stride says nothing stays behind the one before it.
  std::vector<int64_t> keys;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int64_t before = axis == 0 ? std::numeric_limits<int64_t>::max() : keys.back();
    keys.push_back(view.shape[axis] == 1 || view.strides[axis] == 0 ? before : std::abs(view.strides[axis]));
  }
  AxisOrder order = row_major_order(keys.size());
  std::ranges::stable_sort(order, std::ranges::greater(), [&](int axis) { return keys[axis]; });
  return order;
}

AxisOrder with_innermost(AxisOrder order, int axis) {
  std::erase(order, axis);
  order.push_back(axis);
  return order;
}

Strided laid_out(int value, const Shape& shape, const AxisOrder& order) {
  Strided view{value, shape, std::vector<int64_t>(shape.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    view.strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return view;
}

Strided viewed(const Strided& view, const op::Transpose& transpose) {
  Strided result{.value = view.value, .offset = view.offset};
  for (const int axis : transpose.order) {
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(view.strides[axis]);
  }
  return result;
}

Strided viewed(Strided view, const op::Slice& slice) {
  view.offset += slice.start * view.strides[slice.axis];
  view.shape[slice.axis] = slice.count;
  if (slice.count > 1) view.strides[slice.axis] *= slice.step;
  return view;
}

Strided viewed(const Strided& view, const op::Expand& expand) {
  Strided result{view.value, expand.shape, std::vector<int64_t>(expand.shape.size()), view.offset};
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1) result.strides[result.rank() - view.rank() + axis] = view.strides[axis];
  }
  return result;
}

Strided viewed(Strided view, const op::Windows& windows) {
  const int64_t stride = view.strides[windows.axis];
  int64_t& extent = view.shape[windows.axis];
  extent = (extent - 1 - (windows.size - 1) * windows.dilation) / windows.stride + 1;
  if (extent > 1) view.strides[windows.axis] *= windows.stride;
  view.insert_axis(view.rank(), windows.size, windows.size > 1 ? stride * windows.dilation : 0);
  return view;
}

std::optional<Strided> reshaped(const Strided& view, const Shape& shape) {
  Strided result{view.value, shape, std::vector<int64_t>(shape.size()), view.offset};
  for (const Group& group : group_axes(view.shape, shape)) {
    Strided source = view;
    const int end = merge_axes(std::array{&source}, group.from, group.from_end);
    if (end > group.from + 1) return std::nullopt;
    int64_t stride = end > group.from ? source.strides[group.from] : 0;
    for (int axis = group.to_end - 1; axis >= group.to; --axis) {
      result.strides[axis] = stride;
      stride *= shape[axis];
    }
  }
  return result;
}

AxisOrder order_for_reshape(const Shape& from, const Shape& to, const AxisOrder& wanted) {
  // Only the innermost axis matters to a copy's speed. Keeping the others in their own order suits the
  // reshapes that come later, as when windows are flattened to tokens.
  const auto found =
      std::ranges::find_if(wanted.rbegin(), wanted.rend(), [&](int axis) { return from[axis] > 1; });
  const int innermost = found != wanted.rend() ? *found : -1;
  AxisOrder order = row_major_order(from.size());
  for (const Group& group : group_axes(from, to)) {
    if (innermost >= group.from && innermost < group.from_end)
      std::rotate(order.begin() + group.from, order.begin() + group.from_end, order.end());
  }
  return order;
}

int merge_axes(std::span<Strided* const> views, int first, int end) {
  for (int axis = end - 1; axis >= first; --axis) {
    const int64_t extent = views[0]->shape[axis];
    const bool merges = axis + 1 < end && std::ranges::all_of(views, [&](const Strided* view) {
                          return view->strides[axis] == view->strides[axis + 1] * view->shape[axis + 1];
                        });
    if (extent != 1 && !merges) continue;
    for (Strided* view : views) {
      if (extent != 1) view->shape[axis + 1] *= extent;
      view->erase_axis(axis);
    }
    --end;
  }
  return end;
}

// The axes of `from` are the digits of an element's number. Each axis of `view` must stay within one digit.
std::optional<Strided> carried_over(const Strided& view, const Strided& from, const Strided& to) {
  const op::Transpose outermost_first{order_of(from)};
  Strided digits = viewed(from, outermost_first);
  Strided target = viewed(to, outermost_first);
  merge_axes(std::array{&digits, &target}, 0, digits.rank());
  if (digits.offset != 0 || digits.strides != row_major_strides(digits.shape)) return std::nullopt;

  Strided result{to.value, view.shape, std::vector<int64_t>(view.shape.size()), to.offset};
  for (int digit = 0; digit < digits.rank(); ++digit) {
    const int64_t unit = digits.strides[digit];
    int64_t lowest = view.offset / unit % digits.shape[digit];
    int64_t highest = lowest;
    result.offset += lowest * target.strides[digit];
    for (int axis = 0; axis < view.rank(); ++axis) {
      const int64_t step = view.strides[axis] / unit % digits.shape[digit];
      (step < 0 ? lowest : highest) += step * (view.shape[axis] - 1);
      result.strides[axis] += step * target.strides[digit];
    }
    if (lowest < 0 || highest >= digits.shape[digit]) return std::nullopt;
  }
  return result;
}

}  // namespace mf
