#include "commands/upscale.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <set>

#include "commands/frame_upscaler.h"
#include "commands/json.h"
#include "commands/model_file.h"
#include "image/codecs.h"
#include "image/flat_image.h"
#include "image/formats.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/input_file.h"
#include "support/interrupt.h"
#include "upscale/sequence_files.h"

namespace midframe::tool {
namespace {

// Half a million frames, which is more than a feature film has.
constexpr uint64_t kMaxJitterTableBytes = uint64_t{16} << 20;

void check_request(const UpscaleRequest& request) {
  const InputSettings& input = request.input;
  check_output_flags(request.output.file, request.output.bit_depth, request.output.compression);
  require(!request.frames || request.frames->step == 1,
          "--frames: motion leads to the frame before, so every frame is needed");
  require(is_infinite(input.depth_kind_in_use()) || input.camera.far_plane > input.camera.near_plane,
          "give a --far beyond --near");
}

Size output_size_for(const UpscaleRequest& request, Size render) {
  const auto scaled = [&](int side) { return static_cast<int>(std::lround(side * request.scale)); };
  const Size size = request.size.value_or(Size{scaled(render.width), scaled(render.height)});
  if (size.width < render.width || size.width > 2 * render.width + 1 || size.height < render.height ||
      size.height > 2 * render.height + 1) {
    fail("--size ", describe(size), " is not one to two times the frames' ", describe(render));
  }
  return size;
}

// A frame has its jitter whichever range it is part of.
Pair standard_jitter(const UpscaleRequest& request, int number, const UpscaleReport& report) {
  float x = 0;
  float y = 0;
  check(mf_upscale_jitter(int64_t{number} - request.jitter_start, report.render_size.width,
                          report.output_size.width, &x, &y));
  return {x, y};
}

std::vector<Pair> read_jitters(const UpscaleRequest& request, const FrameRange& frames) {
  if (request.jitter_table.empty()) {
    require(frames.first >= request.jitter_start,
            text("the standard jitter starts at frame ", request.jitter_start, "; see --jitter-start"));
    return {};
  }
  const Bytes file = read_file(request.jitter_table, kMaxJitterTableBytes);
  return naming_failures(request.jitter_table,
                         [&] { return read_jitter_table(file, frames, request.jitter_scale); });
}

// What every frame must have in common, for the histories' sake.
struct LayerShape {
  std::string name;
  Size size;
};

std::vector<LayerShape> shapes_of(const InputFrame& frame) {
  std::vector<LayerShape> shapes;
  shapes.reserve(frame.layers.size());
  for (const InputLayer& layer : frame.layers)
    shapes.push_back({layer.origins.colour, {layer.colour.width, layer.colour.height}});
  return shapes;
}

void check_shapes(const std::vector<LayerShape>& shapes, const std::vector<LayerShape>& before) {
  const auto names = [](const std::vector<LayerShape>& all) {
    std::vector<std::string> list(all.size());
    std::ranges::transform(all, list.begin(), [](const LayerShape& shape) { return in_quotes(shape.name); });
    return join(list, ", ");
  };
  // An only layer may change its name.
  if (shapes.size() + before.size() > 2 && names(shapes) != names(before))
    fail("the frame has ", names(shapes), " to upscale, but those before it have ", names(before));
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i].size != before[i].size)
      fail("the frame is ", describe(shapes[i].size), ", but those before it are ", describe(before[i].size));
  }
}

// Decoding and encoding take longer than a GPU does, so one frame is read and one written while another is
// upscaled.
class SequenceUpscaler {
 public:
  explicit SequenceUpscaler(const UpscaleRequest& request)
      : request_(request),
        files_(request.input, request.output.file, request.frames, request.jitter_start),
        frames_(files_.frames()),
        model_path_(find_model(request.model)),
        model_(model_path_),
        jitters_(check_files_and_read_jitters()),
        device_(open_device(request.device)),
        report_{.device = device_.info()} {}

  const UpscaleReport& run() {
    std::future<InputFrame> next = start_reading(frames_.first);
    for (int64_t i = 0; i < frames_.count(); ++i) {
      try {
        stop_if_interrupted();
        InputFrame frame = next.get();
        if (i + 1 < frames_.count()) next = start_reading(frames_.frame(i + 1));
        process(std::move(frame), frames_.frame(i));
      } catch (const Failure&) {
        finish_writing();
        throw;
      }
    }
    finish_writing();
    return report_;
  }

 private:
  [[nodiscard]] std::vector<Pair> check_files_and_read_jitters() const {
    files_.check({model_path_, request_.jitter_table});
    return read_jitters(request_, frames_);
  }

  [[nodiscard]] std::future<InputFrame> start_reading(int number) const {
    return std::async(std::launch::async, read_input_frame, files_.input(number),
                      writable_format_of(files_.output(number)) != FileFormat::kExr);
  }

  void create_upscalers(const InputFrame& frame) {
    shapes_ = shapes_of(frame);
    const Size render = report_.render_size = shapes_.front().size;
    const Size output = report_.output_size = output_size_for(request_, render);
    for (const auto& [name, size] : shapes_) {
      // Each part has a data window of its own, and all grow by the first one's ratio.
      const auto grown = [](int side, int to, int from) {
        return std::min(static_cast<int>(std::lround(1.0 * side * to / from)), 2 * side + 1);
      };
      const Size wanted{grown(size.width, output.width, render.width),
                        grown(size.height, output.height, render.height)};
      naming_failures(model_path_, [&] { upscalers_.emplace_back(device_, model_, request_, size, wanted); });
    }
  }

  void process(InputFrame frame, int number) {
    const std::string input = files_.input(number).colour.file;
    if (upscalers_.empty()) create_upscalers(frame);
    naming_failures(input, [&] { check_shapes(shapes_of(frame), shapes_); });
    const Pair jitter = jitters_.empty() ? standard_jitter(request_, number, report_)
                                         : jitters_[int64_t{number} - frames_.first];

    OutputSettings output = request_.output;
    output.file = files_.output(number);
    const bool is_result = request_.view == MF_VIEW_RESULT;
    output.coding = is_result ? IntegerCoding::kSrgb : IntegerCoding::kPlain;
    const FileFormat format = require_writable_format(output.file);
    const Part& original = frame.layers.front().outline.image.parts.front();
    if (loses_pixel_aspect(original, format)) frame.warnings.emplace_back(kPixelAspectLoss);
    if (format != FileFormat::kExr && has_overscan(original)) frame.warnings.emplace_back(kOverscanLoss);
    const bool with_alpha = is_result && holds_alpha(format);
    if (is_result && !with_alpha && !is_opaque(frame.layers.front().colour))
      frame.warnings.emplace_back(kAlphaLoss);
    for (const std::string& warning : frame.warnings) {
      if (warnings_.insert(warning).second) print_warning(text(input, ": ", warning));
    }

    const bool is_cut = std::ranges::count(request_.cuts, number) > 0;
    UpscaleReport::Frame done{number, input, output.file, {}, jitter, 0};
    std::vector<OutputLayer> results;
    report_.memory_bytes = 0;
    for (size_t i = 0; i < frame.layers.size(); ++i) {
      InputLayer& layer = frame.layers[i];
      make_device_depth(layer, request_.input, jitter);
      auto [pixels, seconds] =
          naming_failures(input, [&] { return upscalers_[i].process(layer, jitter, is_cut, with_alpha); });
      results.push_back({std::move(pixels), std::move(layer.outline)});
      done.layers.push_back(layer.origins);
      done.device_seconds += seconds;
      report_.memory_bytes += upscalers_[i].memory_bytes();
    }

    finish_writing();
    report_.device = device_.info();  // A GPU may have given way to the CPU.
    report_.frames.push_back(done);
    writing_ = std::async(std::launch::async, write_output_frame, std::move(results), output);
  }

  void finish_writing() {
    if (!writing_.valid()) return;
    writing_.get();
    if (request_.quiet || request_.json) return;
    const UpscaleReport::Frame& frame = report_.frames.back();
    if (report_.frames.size() == 1 || frame.layers != report_.frames[report_.frames.size() - 2].layers) {
      for (const auto& [colour, depth, motion] : frame.layers) {
        print_line(text(describe(report_.render_size), " to ", describe(report_.output_size), " on ",
                        report_.device.id, "; colour ", in_quotes(colour), ", depth ", in_quotes(depth),
                        ", motion ", in_quotes(motion)));
      }
    }
    print_line(text(frame.input, " -> ", frame.output, ": jitter ", decimals(frame.jitter.x, 3), ", ",
                    decimals(frame.jitter.y, 3), "; ", decimals(frame.device_seconds * 1e3, 1), " ms"));
  }

  const UpscaleRequest& request_;
  SequenceFiles files_;
  FrameRange frames_;
  std::string model_path_;
  Model model_;
  std::vector<Pair> jitters_;  // none for the standard sequence
  Device device_;
  UpscaleReport report_;
  std::vector<LayerShape> shapes_;
  std::deque<FrameUpscaler> upscalers_;  // one for each of those
  std::set<std::string> warnings_;       // each is given once
  std::future<void> writing_;
};

}  // namespace

int run_upscale(const UpscaleRequest& request) {
  check_request(request);
  set_exr_threads(request.device.threads);
  SequenceUpscaler sequence(request);
  const UpscaleReport& report = sequence.run();
  if (request.json) print_json(report);
  return kExitSuccess;
}

}  // namespace midframe::tool
