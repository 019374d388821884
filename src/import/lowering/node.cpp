#include "import/lowering/node.h"

#include <algorithm>

#include "import/lowering/varying/checks.h"

namespace mf::lowering {

ValueId NodeReader::input(size_t index) const {
  require(has_input(index), "input ", index, " is missing");
  return inputs_[index];
}

ValueId NodeReader::input(size_t index, int least_rank, int most_rank) const {
  const ValueId id = input(index);
  const int rank = emitter_.rank(id);
  if (rank < least_rank || rank > most_rank) {
    fail(Fault::kInvalidModel, "'", emitter_.name(id), "' is ", to_string(emitter_.shape(id)),
         ", but must have rank ", least_rank, most_rank > least_rank ? text(" to ", most_rank) : "");
  }
  return id;
}

ValueId NodeReader::single_input(size_t index) const {
  const ValueId id = input(index);
  require(emitter_.count(id) == 1, "'", emitter_.name(id), "' must have one element");
  return emitter_.reshape(id, {});
}

void NodeReader::expect_within(size_t index, int64_t lowest, int64_t highest, const char* what) const {
  checks_.expect_within(input(index), lowest, highest, text(what, " is not from ", lowest, " to ", highest));
}

Values NodeReader::all_inputs() const {
  Values all{input(0)};
  for (size_t index = 1; index < inputs_.size(); ++index) all.push_back(input(index));
  return all;
}

const NodeReader* NodeReader::producer(size_t index) const {
  const auto found = producers_->find(optional_input(index));
  return found != producers_->end() ? &found->second : nullptr;
}

ValueId NodeReader::further_output(size_t index) const {
  const auto found = further_outputs_.find(index);
  require(found != further_outputs_.end(), "there is no output ", index);
  return found->second;
}

const Attribute& NodeReader::attribute(const char* key) const {
  require(has(key), "the attribute '", key, "' is missing");
  return node_.attributes.at(key);
}

Ints NodeReader::ints(const char* key) const {
  if (!has(key)) return {};
  const auto* values = std::get_if<Ints>(&attribute(key));
  require(values != nullptr, "'", key, "' must hold integers");
  return *values;
}

Floats NodeReader::floats(const char* key) const {
  if (!has(key)) return {};
  if (const auto* whole = std::get_if<Ints>(&attribute(key))) return {whole->begin(), whole->end()};
  const auto* values = std::get_if<Floats>(&attribute(key));
  require(values != nullptr, "'", key, "' must hold numbers");
  return *values;
}

int64_t NodeReader::integer(const char* key, std::optional<int64_t> fallback) const {
  if (!has(key) && fallback) return *fallback;
  const Ints values = ints(key);
  require(values.size() == 1, "the attribute '", key, "' must be one integer");
  return values[0];
}

float NodeReader::real(const char* key, std::optional<float> fallback) const {
  if (!has(key) && fallback) return *fallback;
  const Floats values = floats(key);
  require(values.size() == 1, "the attribute '", key, "' must be one number");
  return values[0];
}

std::string NodeReader::word(const char* key, const char* fallback) const {
  if (!has(key) && fallback != nullptr) return fallback;
  const auto* value = std::get_if<std::string>(&attribute(key));
  require(value != nullptr, "'", key, "' must be text");
  return value->empty() && fallback != nullptr ? fallback : *value;
}

Ints NodeReader::sizes(const char* key, size_t count, int64_t least, std::optional<int64_t> fallback) const {
  constexpr int64_t kLargest = int64_t{1} << 24;
  const Ints values = !has(key) && fallback ? Ints(count, *fallback) : ints(key);
  require(values.size() == count, "the attribute '", key, "' must have ", count, " elements");
  for (const int64_t value : values)
    require(value >= least && value <= kLargest, "'", key, "' holds ", value,
            ", which is out of range: the limits are ", least, " and ", kLargest);
  return values;
}

Ints NodeReader::ints(const char* key, size_t input_index) const {
  if (!has_input(input_index)) return ints(key);
  require(!has(key), "'", key, "' is given both as an attribute and as an input");
  return emitter_.ints(input(input_index));
}

int NodeReader::axis(int rank, std::optional<int64_t> fallback) const {
  return checked_axis(integer("axis", fallback), rank);
}

int checked_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "a tensor of rank ", rank, " has no axis ", axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> checked_axes(const Ints& axes, int rank) {
  std::vector<int> result;
  for (const int64_t each : axes) {
    const int axis = checked_axis(each, rank);
    require(std::ranges::count(result, axis) == 0, "axis ", axis, " is named twice");
    result.push_back(axis);
  }
  return result;
}

}  // namespace mf::lowering
