#include "backends/gpu/vulkan/capabilities.h"

namespace mf::vulkan {
namespace {

std::string joined(const std::vector<const char*>& names) {
  std::string result;
  for (const char* name : names) result.append(result.empty() ? "" : ", ").append(name);
  return result;
}

std::string missing_features(const Adapter& adapter, Features needed) {
  if (const Features lacking = needed & ~adapter.offered; lacking != 0)
    return "the device lacks " + joined(feature_names(lacking));
  const Features withheld = needed & ~adapter.allowed;
  if (withheld == 0) return "";
  const std::string extensions = joined(extension_names(withheld, false));
  return "the host did not enable " + joined(feature_names(withheld)) +
         (extensions.empty() ? "" : ", with " + extensions);
}

std::string matrix_obstacle(const Context& context, bool may_use_matrices, bool of_bytes, bool is_in_use) {
  if (is_in_use) return "";
  if (!may_use_matrices) return "MF_DEVICE_NO_MATRICES is set";
  const Adapter& adapter = context.adapter();
  const Features needed = kFp16Features | kMatrixFeatures | (of_bytes ? kInt8Feature : 0);
  // Midframe asks a host only for features that it would use, so the others are not the host's to enable.
  const Adapter whole = read_adapter(context.instance(), adapter.handle).value_or(adapter);
  if (whole.emulates_matrices)
    return "the device is not known to have matrix units, and may emulate them slowly";
  const Features asked = whole.features_in_use();
  if (has_all(adapter.offered, needed) && !has_all(asked, needed))
    return "Midframe has no kernel for the matrix shapes and subgroup operations that the device offers";
  const std::string missing = missing_features(adapter, needed);
  return missing.empty()
             ? "a trial on the device did not give a layout and a product that the kernels can use"
             : missing;
}

}  // namespace

std::vector<Capability> list_capabilities(const Context& context, const gpu::DeviceCaps& caps,
                                          bool may_use_matrices) {
  const Adapter& adapter = context.adapter();
  const bool is_adopted = context.host().device != VK_NULL_HANDLE;
  const auto unless = [](bool holds, const char* obstacle) { return std::string(holds ? "" : obstacle); };
  const auto in_frames = [&](const std::string& obstacle) {
    return is_adopted ? obstacle : "the device is Midframe's own, and not one that was adopted";
  };
  return {{"fp16", missing_features(adapter, kFp16Features)},
          {"matrices", matrix_obstacle(context, may_use_matrices, false, caps.has_matrices())},
          {"int8 matrices", matrix_obstacle(context, may_use_matrices, true, caps.has_byte_matrices())},
          {"int8 dot products", missing_features(adapter, kDotProductFeature)},
          {"timestamps", unless(adapter.timestamp_bits != 0, "the queue family keeps no time")},
          {"blocking calls", unless(context.has_queue(), "the device was adopted without a queue")},
          {"recording", in_frames("")},
          {"images", in_frames(missing_features(adapter, kImageWriteFeature))},
          {"labels",
           in_frames(unless(context.instance().has_labels(), "no instance_info names VK_EXT_debug_utils"))}};
}

}  // namespace mf::vulkan
