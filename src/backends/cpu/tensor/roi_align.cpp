// work::RoiAlign. A bin's samples form a grid, so its weights are those of its rows times those of its
// columns. A mean then reads each pixel once, however many samples touch it.
#include <algorithm>

#include "backends/cpu/tensor/elements.h"
#include "backends/cpu/tensor/tensor_kernel.h"
#include "ir/box_samples.h"

namespace mf::cpu {
namespace {

class RoiAlignKernel final : public TensorKernel {
 public:
  RoiAlignKernel(const work::RoiAlign& align, const KernelSetup& setup)
      : TensorKernel(setup),
        align_(align.operation),
        source_(align.source),
        tile_bins_(even_part(step_.shape[1], kMostBins, 1)),
        tile_channels_(even_part(step_.shape[2], kMostChannels, kMaxLanes)),
        pitch_(round_up(tile_channels_, kMaxLanes)),
        rows_(scratch_.add<WeightedLine>(2 * BoxSamples::most_inside(static_cast<int>(source_[1])))),
        columns_(scratch_.add<WeightedLine>(2 * BoxSamples::most_inside(static_cast<int>(source_[2])))),
        results_(scratch_.add<float>(tile_bins_ * pitch_)) {}

  void run(const TensorRun& run) const override {
    const auto across = static_cast<int>(ceil_div(step_.shape[2], tile_channels_));
    const auto tiles = static_cast<int>(ceil_div(step_.shape[1], tile_bins_)) * across;
    run.spread(static_cast<int>(step_.shape[0]) * tiles, 2 * static_cast<double>(element_count(step_.shape)),
               Subnormals::kFlush, [&](const Batch& batch, std::byte* scratch) {
                 for (int item = batch.first; item < batch.end; ++item)
                   pool(run, item / tiles, item % tiles / across * tile_bins_, item % across * tile_channels_,
                        scratch);
               });
  }

  [[nodiscard]] std::string name() const override { return "roi align"; }

 private:
  // A tile of results waits in the cache, from where it is stored in any layout.
  static constexpr int kMostBins = 64;
  static constexpr int kMostChannels = 256;

  std::span<const WeightedLine> lines_of(const BoxSamples& samples, int bin, int axis,
                                         WeightedLine* lines) const {
    const auto stride = static_cast<int32_t>(step_.inputs[0].strides[axis]);
    const float scale = align_.takes_maximum ? 1 : 1 / static_cast<float>(samples.count());
    size_t count = 0;
    const auto add = [&](int index, float weight) {
      // Neighbouring samples share their pixels.
      for (size_t back = 1; !align_.takes_maximum && back <= std::min<size_t>(count, 2); ++back) {
        if (lines[count - back].offset != index * stride) continue;
        lines[count - back].weight += weight;
        return;
      }
      lines[count++] = {index * stride, weight};
    };
    samples.visit(bin, [&](int low, int high, float share) {
      add(low, (1 - share) * scale);
      add(high, share * scale);
    });
    return {lines, count};
  }

  void pool(const TensorRun& run, int box, int first_bin, int channel, std::byte* scratch) const {
    const auto of_box = [&](int input, int columns) {
      const Operand& operand = step_.inputs[input];
      return Rows{run.inputs[input], operand.type, 1, columns, 0, operand.strides.back()}.moved(
          box * operand.strides[0]);
    };
    std::array<float, 4 + kMaxLanes> sides{};
    int64_t image = 0;
    primitives_.load(of_box(1, 4), sides.data(), 4);
    load_integers(of_box(2, 1), &image);
    const BoxSamples down(align_, sides[1], sides[3], align_.height, static_cast<int>(source_[1]));
    const BoxSamples across(align_, sides[0], sides[2], align_.width, static_cast<int>(source_[2]));

    const std::vector<int64_t>& strides = step_.output.strides;
    const Rows output = Rows{run.output,
                             step_.output.type,
                             std::min(tile_bins_, static_cast<int>(step_.shape[1]) - first_bin),
                             std::min(tile_channels_, static_cast<int>(step_.shape[2]) - channel),
                             strides[1],
                             strides[2]}
                            .moved(box * strides[0] + first_bin * strides[1] + channel * strides[2]);
    float* results = results_.in(scratch);
    if (image < 0 || image >= source_[0] || down.count() == 0 || across.count() == 0) {
      std::fill_n(results, output.count * pitch_, 0.0F);
      return primitives_.store(results, pitch_, output);
    }
    const Operand& maps = step_.inputs[0];
    PixelPooling job{.source = Rows{run.inputs[0], maps.type}.moved(image * maps.strides[0] + channel).data,
                     .type = maps.type,
                     .channels = output.columns,
                     .takes_maximum = align_.takes_maximum};
    for (int i = 0; i < output.count; ++i) {
      const int column = (first_bin + i) % align_.width;
      if (i == 0 || column == 0)
        job.rows = lines_of(down, (first_bin + i) / align_.width, 1, rows_.in(scratch));
      job.columns = lines_of(across, column, 2, columns_.in(scratch));
      // A sample outside is a zero.
      const bool is_inside =
          std::ssize(job.rows) == 2 * down.count() && std::ssize(job.columns) == 2 * across.count();
      job.start = align_.takes_maximum && is_inside ? -kInfinity : 0;
      job.result = results + i * pitch_;
      primitives_.pool_pixels(job);
    }
    primitives_.store(results, pitch_, output);
  }

  const op::RoiAlign& align_;
  const Shape& source_;
  int tile_bins_;
  int tile_channels_;
  int pitch_;
  Slot<WeightedLine> rows_;
  Slot<WeightedLine> columns_;
  Slot<float> results_;
};

}  // namespace

KernelPointer make_kernel(const work::RoiAlign& align, const KernelSetup& setup) {
  return std::make_unique<RoiAlignKernel>(align, setup);
}

}  // namespace mf::cpu
