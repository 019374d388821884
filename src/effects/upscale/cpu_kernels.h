// What the kernels of the upscaler's two stages are given. Each call does one tile.
#pragma once

#include "backends/cpu/pixels.h"
#include "effects/upscale/nss.h"

namespace mf::cpu {

// At this size a tile's halo adds a fifth to the staged render pixels, and its data stays in L2.
constexpr Extent kNssTile{128, 32};

// A tile's render pixels as planes of words, with a halo and room for the vectors that run past its end.
struct NssPatch {
  static constexpr int kHalo = 4;
  static constexpr int kPitch = kNssTile.width + 2 * kHalo + 24;
  static constexpr int kRows = kNssTile.height + 2 * kHalo;
  static constexpr int kPlanes = 11;
  static constexpr size_t kBytes = sizeof(float) * kPlanes * kRows * kPitch;

  std::byte* memory = nullptr;
  int x0 = 0;
  int y0 = 0;

  template <class Word = float>
  [[nodiscard]] Word* at(int plane, int x, int y) const {
    return reinterpret_cast<Word*>(memory) + (plane * kRows + y - y0) * kPitch + (x - x0);
  }
};

struct NssJob {
  nss::Frame frame;
  ElementType history = ElementType::kFloat16;
  float exposure = 1;
  Pixels color;
  Pixels motion;
  Pixels depth;
  Pixels output;
  const int32_t* state = nullptr;
  int32_t* next_state = nullptr;
  // The network's input, or its outputs.
  std::byte* tensor = nullptr;
  int tensor_width = 0;
};

// `scratch` has NssPatch::kBytes.
using NssKernel = void (*)(const NssJob& job, const Rect& tile, std::byte* scratch);

struct PrepareKernels {
  NssKernel run;
  static const PrepareKernels kBaseline, kAvx2, kAvx512;
};

struct ResolveKernels {
  NssKernel run;
  static const ResolveKernels kBaseline, kAvx2, kAvx512;
};

}  // namespace mf::cpu
