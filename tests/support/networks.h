// Small networks with seeded weights, between an Encode and a Decode that change nothing.
#pragma once

#include "support/harness.h"

namespace mf::test {

class Network {
 public:
  Network(Extent extent, unsigned seed);

  // Three channels for each image, in [0, 1], zero-padded to a multiple of `multiple`.
  ValueId input(int multiple = 2, int images = 3);
  ValueId conv(ValueId source, int channels);
  ValueId relu(ValueId source) { return add(op::kRelu, {source}); }
  ValueId layer(ValueId source, int channels) { return relu(conv(source, channels)); }
  ValueId pool(ValueId source) { return add(op::max_pool_2x2(case_.graph.value(source).shape), {source}); }
  ValueId up(ValueId source) { return add(op::upsample_2x2(case_.graph.value(source).shape), {source}); }
  ValueId join(std::vector<ValueId> parts) { return add(op::Concat{}, std::move(parts)); }

  // `levels` poolings down and up again, with skips.
  ValueId unet(int levels, int channels);
  // About `nodes` operators of any kind, each reading any earlier values that fit.
  ValueId random_graph(int nodes);

  // Mixes every channel of `source` into an image, through a convolution whose bias keeps it positive.
  Case finish(ValueId source);

 private:
  ValueId add(op::Operator op, std::vector<ValueId> inputs);
  ValueId constant(const Shape& shape, float low, float high);
  ValueId conv(ValueId source, int channels, float bias);

  Extent extent_;
  std::mt19937 random_;
  Case case_;
  ValueId scale_ = -1;
};

}  // namespace mf::test
