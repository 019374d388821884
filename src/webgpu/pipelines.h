// The portable kernels as pipelines, each compiled once for a device.
#pragma once

#include <map>

#include "gpu/parameters.h"
#include "webgpu/textures.h"

namespace mf::webgpu {

struct Pipeline {
  struct Slot {
    uint32_t number = 0;
    bool is_written = false;
  };

  Owned<WGPUComputePipeline> handle;
  Owned<WGPUBindGroupLayout> layout;
  std::vector<Slot> slots;  // Those that the kernel declares.
  bool has_textures = false;
};

// Safe to use from several threads.
class Pipelines {
 public:
  explicit Pipelines(std::shared_ptr<Context> context);

  const Pipeline& get(const gpu::Kernel& kernel);
  [[nodiscard]] const Textures& textures() const { return textures_; }

 private:
  Pipeline compile(const gpu::Kernel& kernel);

  std::shared_ptr<Context> context_;
  Account account_;
  Textures textures_;
  std::mutex mutex_;
  std::map<std::string, Owned<WGPUShaderModule>> modules_;
  std::map<gpu::Kernel, Pipeline> pipelines_;
};

// What the plans of one device share.
struct Services {
  std::shared_ptr<Context> context;
  std::shared_ptr<Pipelines> pipelines;
};

}  // namespace mf::webgpu
