#include "import/formats.h"

#include <algorithm>

#include "import/limits.h"
#include "import/vgf/container.h"
#include "import/vgf/spirv_graph.h"

namespace mf {
namespace {

using namespace vgf;

ElementType element_type(uint32_t format) {
  // VkFormat: R8_UINT and R8_SINT, R32_UINT and R32_SINT, R16_SFLOAT, R32_SFLOAT. TOSA's integers are signed.
  switch (format) {
    case 13:
    case 14: return ElementType::kInt8;
    case 98:
    case 99: return ElementType::kInt32;
    case 76: return ElementType::kFloat16;
    case 100: return ElementType::kFloat32;
    default: fail(Fault::kUnsupported, "the VkFormat ", format, " is not supported");
  }
}

// `is_only_input` names the free extents of feature maps, so that a caller can fix them.
ModelInput describe(const Resource& resource, const std::string& name, bool is_only_input) {
  constexpr const char* kAxes[] = {"batch", "height", "width", "channels"};
  return naming_failures("'" + name + "'", [&] {
    if (resource.shape.size() > kMaxRank)
      fail(Fault::kUnsupported, "its rank is ", resource.shape.size(), "; the limit is ", kMaxRank);
    if (!resource.is_dense) fail(Fault::kUnsupported, "tensors with strides are not supported");
    ModelInput port{name, resource.shape, element_type(resource.format)};
    port.default_batch = 1;
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      port.shape[axis] = std::max(port.shape[axis], kFreeExtent);
      const bool is_named = is_only_input && port.shape.size() == 4 && port.shape[axis] == kFreeExtent;
      port.extent_names.emplace_back(is_named ? kAxes[axis] : "");
    }
    return port;
  });
}

std::string port_name(const std::vector<std::string>& names, size_t index, const char* role) {
  return index < names.size() && !names[index].empty() ? names[index] : text(role, "_", index);
}

}  // namespace

Model read_vgf(std::span<const std::byte> file) {
  // Constants of zeros take no room in the file.
  constexpr uint64_t kUnstoredBytes = uint64_t{1} << 24;
  const Container container = read_container(file);
  Model model{.format = "vgf", .opset = 0};
  std::map<uint32_t, std::string> names;
  Budget budget(kMaxSharing * file.size() + kUnstoredBytes,
                "the graphs and constants are far larger than the file");
  const std::function<std::string(uint32_t)> name_of = [&](uint32_t resource) {
    const std::string name = names.contains(resource) ? names[resource] : text("resource ", resource);
    budget.spend(name.size());
    return name;
  };
  for (const Slot& slot : container.inputs) {
    const std::string name = port_name(container.input_names, model.inputs.size(), "input");
    model.inputs.push_back(describe(container.resources[slot.resource], name, container.inputs.size() == 1));
    names.emplace(slot.resource, name);
  }
  for (const Slot& slot : container.outputs) {
    const std::string name = port_name(container.output_names, model.outputs.size(), "output");
    model.declared_outputs.push_back(describe(container.resources[slot.resource], name, false));
    model.outputs.push_back(name);
    if (!names.emplace(slot.resource, name).second)
      model.nodes.push_back({"Identity", {name_of(slot.resource)}, {name}});
  }
  for (size_t i = 0; i < container.segments.size(); ++i) {
    const Segment& segment = container.segments[i];
    if (container.modules[segment.module].is_graph) {
      read_graph(container, segment, container.segments.size() > 1 ? text("segment ", i, "/") : "", name_of,
                 budget, model);
      continue;
    }
    check_room(model.nodes.size(), kMaxNodes, "nodes");
    ModelNode& shader = model.nodes.emplace_back("vgf.ComputeShader");
    for (const Slot& slot : segment.outputs) shader.outputs.push_back(name_of(slot.resource));
    for (const Slot& slot : segment.inputs) shader.inputs.push_back(name_of(slot.resource));
  }
  return model;
}

}  // namespace mf
