#include "backends/cpu/tensor/elements.h"

namespace mf::cpu {
namespace {

// Calls visit(element) for each, in order.
template <class Element, class Visit>
void for_each_element(const Rows& given, const Visit& visit) {
  const Rows rows = given;
  auto* data = reinterpret_cast<Element*>(rows.data);
  if (rows.is_dense()) {
    for (int i = 0; i < rows.size(); ++i) visit(data[i]);
    return;
  }
  for (int row = 0; row < rows.count; ++row) {
    Element* first = data + rows.offset(row);
    for (int column = 0; column < rows.columns; ++column) visit(first[column * rows.column_stride]);
  }
}

template <class Visit>
void for_each_integer(const Rows& rows, const Visit& visit) {
  switch (rows.type) {
    case ElementType::kInt8: return for_each_element<int8_t>(rows, visit);
    case ElementType::kInt32: return for_each_element<int32_t>(rows, visit);
    case ElementType::kInt64: return for_each_element<int64_t>(rows, visit);
    default: return for_each_element<uint8_t>(rows, visit);
  }
}

template <class Element>
void copy_elements(const Rows from, const Rows to) {
  const auto* source = reinterpret_cast<const Element*>(from.data);
  auto* target = reinterpret_cast<Element*>(to.data);
  if (from.columns > from.count) {
    for (int row = 0; row < from.count; ++row)
      for (int column = 0; column < from.columns; ++column)
        target[to.offset(row) + column * to.column_stride] =
            source[from.offset(row) + column * from.column_stride];
    return;
  }
  for (int column = 0; column < from.columns;
       ++column, source += from.column_stride, target += to.column_stride)
    for (int row = 0; row < from.count; ++row) target[to.offset(row)] = source[from.offset(row)];
}

}  // namespace

void load_integers(const Rows& from, int64_t* to) {
  for_each_integer(from, [&](auto element) { *to++ = +element; });
}

void store_integers(const int64_t* from, const Rows& to) {
  if (to.type == ElementType::kBool)
    return for_each_element<uint8_t>(to, [&](uint8_t& element) { element = *from++ != 0 ? 1 : 0; });
  for_each_integer(to, [&]<class Element>(Element& element) { element = static_cast<Element>(*from++); });
}

void copy_rows(const Primitives& primitives, const Rows& from, const Rows& to) {
  const bool has_runs = from.columns > 2 && from.column_stride == 1 && to.column_stride == 1;
  if (has_runs || (from.is_dense() && to.is_dense())) return primitives.copy_bytes(from, to, 0);
  switch (size_of(from.type)) {
    case 1: return copy_elements<uint8_t>(from, to);
    case 2: return copy_elements<uint16_t>(from, to);
    case 4: return copy_elements<uint32_t>(from, to);
    default: return copy_elements<uint64_t>(from, to);
  }
}

}  // namespace mf::cpu
