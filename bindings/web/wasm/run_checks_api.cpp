// A page cannot block, so it makes the checks of a blocking run itself, with the probes of overflow.h.
#include <cmath>

#include "api/boundary.h"
#include "api/effects.h"
#include "effects/network/lengths.h"

using namespace mf;
using namespace mf::api;

extern "C" bool web_runner_uses_halves(mf_runner* runner) { return runner->in_frames->uses_halves(); }

// For a job that turns out to have failed.
extern "C" void web_runner_take_back(mf_runner* runner) { runner->in_frames->state().take_back(); }

// An array has a length, which a buffer of the C interface has only as a minimum.
extern "C" mf_status web_runner_check_input(mf_runner* runner, int32_t width, int32_t height, size_t input,
                                            size_t bytes) {
  return guarded([&] { runner->in_frames->check_input_bytes({width, height}, input, bytes); });
}

extern "C" mf_status web_runner_refuse_data(mf_runner* runner, int32_t status) {
  return guarded([&] { refuse_data(status, runner->in_frames->complaints()); });
}

extern "C" mf_status web_runner_create_probe(mf_runner* runner, bool is_wide, int32_t width, int32_t height,
                                             mf_runner** probe) {
  return create_handle(probe, [&] {
    return std::make_unique<mf_runner>(runner->device, [&](const auto& /*device*/, int /*halvings*/) {
      return runner->in_frames->make_probe(is_wide, {width, height});
    });
  });
}

// Fails if fp16 is to blame for the `sums` of the runner's outputs. The other two are the probes' results. A
// page does not watch the state, so that can have overflowed in a run whose outputs were finite.
extern "C" mf_status web_runner_judge(mf_runner* runner, mf_runner* probe, const float* sums,
                                      const float* narrow, const float* wide, bool was_finite) {
  return guarded([&] {
    const Network& network = *runner->in_frames;
    const Port* spoilt_state = nullptr;
    size_t inputs = 0;
    for (size_t i = 0; i < network.inputs().size(); ++i) {
      if (network.is_fixed(i) || std::isfinite(wide[inputs++])) continue;
      if (!network.inputs()[i].is_state || !was_finite) return;
      spoilt_state = &network.inputs()[i];
    }
    if (spoilt_state != nullptr) {
      fail(Fault::kOverflow, "the run before left NaN or infinity in the state '", spoilt_state->name,
           "'; reset it, and use the precision fp32");
    }
    const auto count = static_cast<size_t>(element_count(probe->in_frames->outputs()[0].shape));
    if (const auto spoilt = find_spoilt({sums, network.outputs().size()}, {wide + inputs, count - inputs})) {
      fail_for_overflow(network.outputs()[*spoilt].name, probe->in_frames->probed_steps(), {narrow, count},
                        {wide, count});
    }
  });
}
