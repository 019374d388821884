// What the denoiser's kernels on the CPU are given.
#pragma once

#include "backends/cpu/blocked_view.h"
#include "compiler/plan.h"
#include "effects/common/cpu_kernels.h"
#include "effects/denoise/operators.h"
#include "effects/denoise/temporal_operators.h"

namespace mf::cpu {

// The value of a grey image at (x, y), where it is 0 or 1 over the 3x3 pixels around.
std::optional<float> flat_alpha(const Pixels& alpha, int x, int y);

// Copies `count` pixels of a row between two grey images, bit for bit where their types are the same.
void copy_grey(const Pixels& source, const Pixels& destination, int x, int y, int count);

struct EncodeJob {
  const op::Encode* encode;
  float scale;
  gamut::Desaturation desaturation;
  std::array<Pixels, 3> images;
  RepairMap* repairs;
  BlockedView output;
  Rect region;
};

struct DecodeJob {
  const op::Decode* decode;
  float scale;
  gamut::Desaturation desaturation;
  BlockedView input;
  Pixels alpha;  // Grey; without channels when there is nothing to copy or to follow.
  Pixels output;
  Rect region;
};

// Each does row y of its job's region.
struct DenoiseKernels {
  void (*encode)(const EncodeJob& job, int y);
  void (*decode)(const DecodeJob& job, int y);

  static const DenoiseKernels kBaseline, kAvx2, kAvx512;
};

// The operands of any temporal stage, by their positions among its inputs.
struct TemporalJob {
  op::TemporalStage stage;
  temporal::Frame frame;
  std::array<Pixels, kMaxStepInputs> images{};
  std::array<std::byte*, kMaxStepInputs> tensors{};
  Pixels output_image;
  std::byte* output = nullptr;
  NormalEncoding normal_encoding = NormalEncoding::kSigned;
};

// Each does a tile of pixels, or of cells if it makes cells. A tile is at most this large.
constexpr Extent kTemporalTile{128, 16};
using TemporalKernel = void (*)(const TemporalJob& job, const Rect& tile, std::byte* scratch);

struct KeepKernels {
  TemporalKernel frame;
  TemporalKernel samples;
  TemporalKernel result;

  static const KeepKernels kBaseline, kAvx2, kAvx512;
};

struct LinkKernels {
  TemporalKernel compare;
  TemporalKernel judge;
  TemporalKernel accumulate;
  TemporalKernel blend;

  static const LinkKernels kBaseline, kAvx2, kAvx512;
};

}  // namespace mf::cpu
