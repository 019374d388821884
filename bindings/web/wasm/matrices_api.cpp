// Subgroup matrices on a page's device, for bindings/web/src/matrices.ts. A page cannot wait, so this is the
// probe of backends/gpu/probes.cpp in steps.
#include <cstring>

#include "api/boundary.h"
#include "api/handles.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/webgpu/encoder.h"
#include "backends/gpu/webgpu/open_device.h"
#include "wasm/page.h"

using namespace mf;
using gpu::StandardShape;

namespace {

StandardShape shape_of(int rows, int columns, int depth, int lanes, bool has_bytes) {
  return {rows, columns, depth, lanes,
          has_bytes ? StandardShape::Kind::kBytes : StandardShape::Kind::kHalves};
}

std::optional<StandardShape>& shape_in_use(const mf_device& device, bool has_bytes) {
  gpu::DeviceCaps& caps = gpu::caps_of(*device.device);
  return has_bytes ? caps.standard_bytes : caps.standard_halves;
}

}  // namespace

struct WebProbe {
  WebProbe(const mf_device& opened, const StandardShape& tried)
      : device(opened), shape(tried), product(gpu::make_probe(tried)) {
    gpu::Kernel kernel{.code = "standard_probe" + shape.suffix()};
    shape.specialize(kernel);
    pipeline = hal.compile({&kernel, 1})[0];
    const std::span words = std::as_bytes(std::span(product.factors));
    factors = hal.allocate(resources, words.size(), gpu::Location::kDevice);
    sums = hal.allocate(resources, sum_bytes(), gpu::Location::kDevice);
    hal.write_through_queue(factors->view(), words);
    sets->write(0, *pipeline, {{{.buffer = sums->view()}, {.buffer = factors->view()}}});
  }

  [[nodiscard]] size_t sum_bytes() const { return std::span(product.sums).size_bytes(); }

  mf_device device;
  StandardShape shape;
  gpu::MatrixProbe product;
  gpu::Hal& hal = gpu::hal_of(*device.device);
  ResourceGroup resources{hal.tracker(), true};
  std::unique_ptr<gpu::BindSets> sets = hal.create_bind_sets(resources, {});
  const gpu::Pipeline* pipeline = nullptr;
  std::unique_ptr<gpu::Memory> factors;
  std::unique_ptr<gpu::Memory> sums;
};

extern "C" {

bool web_matrices_fit(int rows, int columns, int depth, int lanes, bool has_bytes) {
  return shape_of(rows, columns, depth, lanes, has_bytes).fits_kernels();
}

mf_status web_probe_create(mf_device* device, int rows, int columns, int depth, int lanes, bool has_bytes,
                           WebProbe** probe) {
  return api::create_handle(probe, [&] {
    return std::make_unique<WebProbe>(*device, shape_of(rows, columns, depth, lanes, has_bytes));
  });
}

void web_probe_release(WebProbe* probe) { delete probe; }

size_t web_probe_result_bytes(const WebProbe* probe) { return probe->sum_bytes(); }

void web_probe_record(WebProbe* probe, WGPUCommandEncoder encoder, WGPUBuffer result) {
  webgpu::Encoder commands(webgpu::context_of(*probe->device.device), encoder);
  commands.use(*probe->sets, 0);
  commands.dispatch(*probe->pipeline, 0, {}, {.count = {1, 1, 1}});
  commands.copy(probe->sums->view(), {reinterpret_cast<uintptr_t>(result)});
}

// Only if the result is right do later plans use the shape.
bool web_probe_accept(const WebProbe* probe, const void* result) {
  if (std::memcmp(result, probe->product.sums.data(), probe->sum_bytes()) != 0) return false;
  shape_in_use(probe->device, probe->shape.kind == StandardShape::Kind::kBytes) = probe->shape;
  return true;
}

void web_matrices_drop(mf_device* device, bool has_bytes) { shape_in_use(*device, has_bytes).reset(); }
}
