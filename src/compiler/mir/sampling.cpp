// Samples are taken of whole pixels, so the channels lie side by side.
#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

// The feature maps as [batch, height, width, channels], and then the other inputs as they are.
std::vector<Strided> sampled_inputs(ValueMap& held, const Node& node) {
  std::vector inputs{viewed(held.view_for_contraction(node.inputs[0], 1), op::Transpose{{0, 2, 3, 1}})};
  for (const ValueId id : std::span(node.inputs).subspan(1)) inputs.push_back(held.view(id));
  return inputs;
}

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::RoiAlign& align) {
  std::vector<Strided> inputs = sampled_inputs(held, node);
  TensorStep step{work::RoiAlign{align, inputs[0].shape}};
  const Strided result = held.new_tensor(node.output, {0, 2, 3, 1});
  const Shape bins{result.shape[0], result.shape[2] * result.shape[3], result.shape[1]};
  held.hold(node.output,
            {held.graph().value(node.output).name, std::move(step), std::move(inputs),
             laid_out(result.value, bins, row_major_order(bins.size()))},
            result);
}

void mir_step(ValueMap& held, const Node& node, const op::DeformedWindows& windows) {
  std::vector<Strided> inputs = sampled_inputs(held, node);
  work::DeformedWindows work{windows, inputs[0].shape};
  add_step(held, node, std::move(work), std::move(inputs), row_major_order(5));
}

}  // namespace mf
