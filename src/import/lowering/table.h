// Every operator that a model may use. Each family's file holds its rows, beside their lowerings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/lowering/node.h"

namespace mf::lowering {

// Returns the node's first output.
using Lowering = ValueId (*)(Emitter&, NodeReader&);

struct OperatorRow {
  const char* name;
  Lowering lower;  // Null where its rule in lowering/varying serves every case.
  // A letter for each input: x for data, c for what must be constant, and s where only the shape and the
  // type are read. v is as c, unless it is computed from the data; then the operator's rule in
  // lowering/varying applies. So it does for i, which is data that holds indices, unless that is constant.
  // A final * repeats the letter before it.
  const char* inputs = "x";
  // Every attribute that is understood, between spaces, some with the values that are:  "axis mode=a|b".
  const char* attributes = "";
  const char* note = "";

  // 0 for an input too many.
  [[nodiscard]] char input_role(size_t index) const;
};

using Rows = std::span<const OperatorRow>;

const std::map<std::string, const OperatorRow*>& all_operators();
// Null where there is none.
const OperatorRow* find_operator(const std::string& name);

// What the node needs that is lacking, as far as it shows without shapes. Empty if there is nothing.
// The node's operator is in the table.
std::vector<std::string> lacks_of(const ModelNode& node);

Rows attention_operators();
Rows convolution_operators();
Rows elementwise_operators();
Rows grid_operators();
Rows indexing_operators();
Rows loop_operators();
Rows normalization_operators();
Rows pooling_operators();
Rows product_operators();
Rows quantized_operators();
Rows recurrent_operators();
Rows reduction_operators();
Rows resize_operators();
Rows sampling_operators();
Rows selection_operators();
Rows sequence_operators();
Rows tosa_operators();
Rows value_operators();
Rows view_operators();

}  // namespace mf::lowering
