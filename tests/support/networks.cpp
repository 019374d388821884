#include "support/networks.h"

#include <cmath>

#include "base/arithmetic.h"
#include "base/half.h"
#include "effects/denoise/operators.h"

namespace mf::test {

Network::Network(Extent extent, unsigned seed) : extent_(extent), random_(seed) {}

ValueId Network::add(op::Operator op, std::vector<ValueId> inputs) {
  return case_.graph.add_node(text("v", case_.graph.values().size()), std::move(op), std::move(inputs));
}

ValueId Network::input(int multiple, int images) {
  const ValueId requested = case_.add_parameter(1);
  std::vector<ValueId> operands(1 + images);
  for (size_t i = 1; i < operands.size(); ++i) operands[i] = case_.add_image(extent_, {}, 0, 1, random_);
  scale_ = operands[0] = add(op::Exposure{}, {add(op::CellLuminance{}, {operands[1], requested}), requested});
  return add(op::Encode{std::vector<op::Encode::Source>(images), round_up(extent_.height, multiple),
                        round_up(extent_.width, multiple)},
             operands);
}

ValueId Network::constant(const Shape& shape, float low, float high) {
  std::vector<float> elements(element_count(shape));
  for (float& value : elements)
    value = half_to_float(float_to_half(std::uniform_real_distribution(low, high)(random_)));
  return case_.graph.add_constant(text("w", case_.graph.values().size()),
                                  std::make_shared<const Tensor>(Tensor::from_floats(shape, elements)));
}

ValueId Network::conv(ValueId source, int channels, float bias) {
  const int64_t inputs = case_.graph.value(source).shape[1];
  // Keeps the activations' size about the same from layer to layer.
  const float reach = std::sqrt(4.0F / static_cast<float>(9 * inputs));
  const ValueId weights = constant({channels, inputs, 3, 3}, -reach, reach);
  return add(op::Conv{.pad = {1, 1, 1, 1}},
             {source, weights, constant({channels}, bias - 0.2F, bias + 0.2F)});
}

ValueId Network::conv(ValueId source, int channels) { return conv(source, channels, 0); }

ValueId Network::unet(int levels, int channels) {
  std::vector<ValueId> skips{input(1 << levels)};
  ValueId latest = layer(skips[0], channels);
  for (int level = 0; level < levels; ++level) skips.push_back(latest = pool(layer(latest, channels)));
  for (int level = levels - 1; level >= 0; --level)
    latest = layer(layer(join({up(latest), skips[level]}), channels), channels);
  return latest;
}

ValueId Network::random_graph(int nodes) {
  constexpr int kCoarsest = 8;
  std::vector<ValueId> values{input(kCoarsest)};
  auto width = [&](ValueId id) { return case_.graph.value(id).shape[3]; };
  auto below = [&](size_t end) { return static_cast<int>(random_() % end); };
  const int64_t full = width(values[0]);
  while (std::ssize(values) <= nodes) {
    const ValueId latest = values.back();
    const ValueId other = values[below(values.size())];
    const int choice = below(7);
    if (choice <= 1) values.push_back(conv(latest, 1 + below(40)));
    if (choice == 2) values.push_back(relu(latest));
    if (choice == 3 && width(latest) * kCoarsest > full) values.push_back(pool(latest));
    if (choice == 4 && width(latest) < full) values.push_back(up(latest));
    if (choice >= 5 && width(latest) == width(other))
      values.push_back(choice == 5 ? join({latest, other}) : join({other, latest}));
  }
  while (width(values.back()) < full) values.push_back(up(values.back()));
  return values.back();
}

Case Network::finish(ValueId source) {
  const op::Decode decode{.transfer = {.is_hdr = true}, .height = extent_.height, .width = extent_.width};
  case_.add_output(add(decode, {conv(source, 3, 1), scale_}));
  return case_;
}

}  // namespace mf::test
