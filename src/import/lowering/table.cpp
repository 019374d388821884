#include "import/lowering/table.h"

#include <algorithm>
#include <ranges>

#include "import/stored_type.h"

namespace mf::lowering {
namespace {

std::vector<std::string_view> split(std::string_view list, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(list, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

// Empty if the attribute is understood.
std::string attribute_lack(const OperatorRow& row, const std::string& key, const Attribute& value) {
  for (const std::string_view entry : split(row.attributes, ' ')) {
    const std::vector<std::string_view> halves = split(entry, '=');
    if (halves[0] != key) continue;
    if (halves.size() == 1) return "";
    const auto* numbers = std::get_if<Ints>(&value);
    const auto* word = std::get_if<std::string>(&value);
    std::string given = word != nullptr ? *word : "a list";
    if (numbers != nullptr && numbers->size() == 1) {
      // Types go by their names, which are in the rows too.
      const bool is_type = key == "to" || key.ends_with("dtype") || key.ends_with("precision");
      given =
          is_type ? to_string(static_cast<StoredType>(numbers->front())) : std::to_string(numbers->front());
    }
    // An empty text stands for the default, in the files of some converters.
    if (given.empty() || std::ranges::count(split(halves[1], '|'), given) > 0) return "";
    return text("'", key, "' = ", given);
  }
  return text("the attribute '", key, "'");
}

}  // namespace

char OperatorRow::input_role(size_t index) const {
  const std::string_view roles = inputs;
  if (roles.ends_with('*')) return roles[std::min(index, roles.size() - 2)];
  return index < roles.size() ? roles[index] : 0;
}

const std::map<std::string, const OperatorRow*>& all_operators() {
  static const auto table = [] {
    std::map<std::string, const OperatorRow*> rows;
    for (const Rows family :
         {attention_operators(), convolution_operators(), elementwise_operators(), grid_operators(),
          indexing_operators(), loop_operators(), normalization_operators(), pooling_operators(),
          product_operators(), quantized_operators(), recurrent_operators(), reduction_operators(),
          resize_operators(), sampling_operators(), selection_operators(), sequence_operators(),
          tosa_operators(), value_operators(), view_operators()}) {
      for (const OperatorRow& row : family) rows[row.name] = &row;
    }
    return rows;
  }();
  return table;
}

const OperatorRow* find_operator(const std::string& name) {
  const auto found = all_operators().find(name);
  return found == all_operators().end() ? nullptr : found->second;
}

std::vector<std::string> lacks_of(const ModelNode& node) {
  const OperatorRow& row = *find_operator(node.operation);
  std::vector<std::string> lacks;
  if (!node.lack.empty()) lacks.push_back(node.lack);
  for (const auto& [key, value] : node.attributes) {
    if (std::string lack = attribute_lack(row, key, value); !lack.empty()) lacks.push_back(std::move(lack));
  }
  return lacks;
}

}  // namespace mf::lowering
