// The passes over a graph, as rules for a Rewriter. None changes what the graph computes, apart from
// rounding, and none makes a NaN or an infinity where the graph has a number.
#pragma once

#include "compiler/passes/rewriter.h"

namespace mf {

// Each rule returns the value that stands for the node's result, or nothing to leave the node to the next
// rule. The node's inputs are in the new graph; its output is not yet.

// Drops what does nothing, and joins a view to another of its kind.
std::optional<ValueId> drop_identity(Rewriter& rewriter, const Node& node);
// A constant scale or offset for each channel, such as a batch norm, goes into the convolution before it.
std::optional<ValueId> fold_into_conv(Rewriter& rewriter, const Node& node);
// A 3x3 convolution that pads less than 1 is a slice of one that pads 1, which can run on blocked tensors.
std::optional<ValueId> pad_for_blocked(Rewriter& rewriter, const Node& node);
// A function of a concatenation of expressions joins each of those, so that only its result is stored.
std::optional<ValueId> hoist_over_concat(Rewriter& rewriter, const Node& node);

// These find what exporters write out in parts.
std::optional<ValueId> recognise_activation(Rewriter& rewriter, const Node& node);
std::optional<ValueId> recognise_norm(Rewriter& rewriter, const Node& node);
std::optional<ValueId> recognise_attention(Rewriter& rewriter, const Node& node);
// An attention's bias that is a sum of two small tensors stays two.
std::optional<ValueId> split_attention_bias(Rewriter& rewriter, const Node& node);

// In the order in which they are tried.
constexpr std::array kRules{drop_identity,        recognise_activation, recognise_norm,  recognise_attention,
                            split_attention_bias, fold_into_conv,       pad_for_blocked, hoist_over_concat};

}  // namespace mf
