#include "backends/cpu/launch_context.h"
#include "effects/common/cpu_kernels.h"
#include "effects/upscale/cpu_kernels.h"
#include "effects/upscale/operators.h"

namespace mf::op {
namespace {

cpu::NssJob nss_job(const cpu::LaunchContext& launch, ElementType history) {
  const auto frame = launch.input(nss::kState).binding().constants.as<nss::Frame>();
  return {
      .frame = frame,
      .history = history,
      .exposure = frame.exposure != 0 ? frame.exposure : cpu::scale_in(launch.input(nss::kExposure).floats()),
      .color = launch.input(nss::kColor).pixels(),
      .motion = launch.input(nss::kMotion).pixels(),
      .state = reinterpret_cast<const int32_t*>(launch.input(nss::kState).bytes()),
      .next_state = reinterpret_cast<int32_t*>(launch.input(nss::kNextState).bytes())};
}

}  // namespace

void NssPrepare::run(cpu::LaunchContext& launch) const {
  cpu::NssJob job = nss_job(launch, history);
  job.depth = launch.input(nss::kDepthOrHeads).pixels();
  job.tensor = launch.output().bytes();
  job.tensor_width = width;
  launch.for_each_tile(launch.kernels<cpu::PrepareKernels>().run, job, {width, height}, cpu::kNssTile,
                       cpu::NssPatch::kBytes);
}

void NssResolve::run(cpu::LaunchContext& launch) const {
  cpu::NssJob job = nss_job(launch, history);
  job.output = launch.output().pixels();
  job.tensor = launch.input(nss::kDepthOrHeads).bytes();
  job.tensor_width = network_width;
  launch.for_each_tile(launch.kernels<cpu::ResolveKernels>().run, job,
                       {job.frame.axes[0].history(), job.frame.axes[1].history()}, cpu::kNssTile,
                       cpu::NssPatch::kBytes);
}

}  // namespace mf::op
