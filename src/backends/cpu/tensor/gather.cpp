// work::Gather: a chunk's indices become a table of offsets, through which its data is loaded.
#include <algorithm>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/elements.h"

namespace mf::cpu {
namespace {

class GatherKernel final : public TensorKernel {
 public:
  GatherKernel(const work::Gather& gather, const KernelSetup& setup)
      : TensorKernel(setup),
        gather_(gather),
        chunks_(step_),
        indices_(scratch_.add<int64_t>(kChunkElements)),
        offsets_(scratch_.add<int32_t>(kChunkElements)),
        floats_(scratch_.add<float>(kChunkElements)),
        integers_(scratch_.add<int64_t>(kChunkElements)) {}

  void run(const TensorRun& run) const override {
    const auto cycles = static_cast<double>(element_count(step_.shape));
    run.spread(chunks_.count(), cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      Chunk chunk;
      for (int index = batch.first; index < batch.end; ++index) {
        chunks_.locate(index, run, chunk);
        gather(chunk, scratch);
      }
    });
  }

  [[nodiscard]] std::string name() const override { return "gather"; }

 private:
  [[nodiscard]] bool is_in_range(int64_t index) const {
    return index >= -gather_.extent && index < gather_.extent;
  }

  void gather(const Chunk& chunk, std::byte* scratch) const {
    const Rows& data = chunk.inputs[0];
    Rows index_rows = chunk.inputs[1];
    // One index may pick a whole row.
    const int run = index_rows.column_stride == 0 ? index_rows.columns : 1;
    index_rows.columns /= run;
    int64_t* indices = indices_.in(scratch);
    load_integers(index_rows, indices);

    int32_t* offsets = offsets_.in(scratch);
    for (int row = 0, i = 0; row < index_rows.count; ++row) {
      for (int column = 0; column < index_rows.columns; ++column, ++i) {
        const int64_t index =
            is_in_range(indices[i]) ? indices[i] + (indices[i] < 0 ? gather_.extent : 0) : 0;
        offsets[i] =
            static_cast<int32_t>(data.offset(row) + column * data.column_stride + index * gather_.stride);
      }
    }
    const Rows picked{data.data, data.type, index_rows.size(), run, 0, data.column_stride, offsets};
    const auto clear_strays = [&](auto* values) {
      for (int i = 0; i < picked.count; ++i)
        if (!is_in_range(indices[i])) std::fill_n(values + i * run, run, 0);
    };
    if (is_wide_integer(data.type)) {
      load_integers(picked, integers_.in(scratch));
      clear_strays(integers_.in(scratch));
      store_integers(integers_.in(scratch), chunk.output);
    } else {
      primitives_.load(picked, floats_.in(scratch), run);
      clear_strays(floats_.in(scratch));
      primitives_.store(floats_.in(scratch), chunk.output.columns, chunk.output);
    }
  }

  work::Gather gather_;
  Chunks chunks_;
  Slot<int64_t> indices_;
  Slot<int32_t> offsets_;
  Slot<float> floats_;
  Slot<int64_t> integers_;
};

}  // namespace

KernelPointer make_kernel(const work::Gather& gather, const KernelSetup& setup) {
  return std::make_unique<GatherKernel>(gather, setup);
}

}  // namespace mf::cpu
