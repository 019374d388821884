// The costs of living in a host's frame: recording, images against buffers, slices, and dragging a window.
//
//   embedding_bench [DIVISOR]     a divisor shrinks every size, for a quick look on a slow device
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <stdexcept>

#include "bench/scene.h"
#include "host/frame_ring.h"
#include "host/resources.h"

namespace {

using namespace midframe::host;  // NOLINT(google-build-using-namespace)
using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<size_t>(share * static_cast<double>(values.size() - 1)));
}

// Colour, albedo, normal and the output in one format, both as images and as buffers.
struct Frame {
  Frame(const Gpu& gpu, FrameRing& frames, VkExtent2D extent, VkFormat format) : size(extent) {
    const size_t pixels = size_t{size.width} * size.height;
    const Buffer staged(gpu, 16 * pixels, Buffer::Location::kHost);
    Texture floats(gpu, size, VK_FORMAT_R32G32B32A32_SFLOAT, 0);
    std::vector<float> planes(9 * pixels);
    const auto height = static_cast<int>(size.height);
    midframe::tool::fill_scene_rows(static_cast<int>(size.width), height, 0, height, planes.data(),
                                    &planes[3 * pixels], &planes[6 * pixels]);
    for (size_t i = 0; i < 4; ++i) {
      for (size_t pixel = 0; i < 3 && pixel < pixels; ++pixel) {
        const float* source = &planes[3 * (i * pixels + pixel)];
        const float values[] = {source[0], source[1], source[2], 1};
        std::memcpy(staged.mapped() + sizeof(values) * pixel, values, sizeof(values));
      }
      Texture& texture = textures.emplace_back(
          gpu, size, format, i < 3 ? VK_IMAGE_USAGE_SAMPLED_BIT : VK_IMAGE_USAGE_STORAGE_BIT);
      VkCommandBuffer commands = frames.begin();
      floats.copy_from(commands, staged, size);
      texture.change_layout(commands, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
      floats.blit_to(commands, texture.image(), size);
      texture.copy_to(commands, buffers.emplace_back(gpu, 16 * pixels, Buffer::Location::kDevice), size);
      texture.change_layout(commands,
                            i < 3 ? VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL : VK_IMAGE_LAYOUT_GENERAL);
      frames.submit();
      frames.finish();
    }
  }

  const mf_vulkan_denoise_job* job(bool in_buffers, VkExtent2D corner) {
    for (size_t i = 0; i < 4; ++i) {
      images.at(i) = textures[i].rectangle({{}, corner});
      if (!in_buffers) continue;
      images.at(i).view = VK_NULL_HANDLE;
      images.at(i).buffer = buffers[i].handle();
    }
    described = {sizeof(described), images.data(), &images[1], &images[2], &images[3]};
    return &described;
  }

  VkExtent2D size;
  std::vector<Texture> textures;
  std::vector<Buffer> buffers;
  std::array<mf_vulkan_image, 4> images{};
  mf_vulkan_denoise_job described{};
};

class Bench {
 public:
  explicit Bench(uint32_t divisor)
      : divisor_(divisor), gpu_({}), device_(adopt()), frames_(gpu_, device_.get()) {}

  void compare_images_and_buffers() {
    const Own<mf_denoiser> denoiser = make_denoiser(size(1920, 1080));
    for (const auto& [format, name] :
         {std::pair{VK_FORMAT_R32G32B32A32_SFLOAT, "RGBA32F"}, {VK_FORMAT_R16G16B16A16_SFLOAT, "RGBA16F"}}) {
      Frame frame(gpu_, frames_, size(1920, 1080), format);
      std::array<Times, 2> times;
      // The two take turns, and the first round only warms up.
      for (int turn = 0; turn < 10; ++turn) {
        if (turn == 2) times = {};
        measure(turn < 2 ? 500 : 200, times.at(turn % 2), [&](VkCommandBuffer commands) {
          check(mf_vulkan_record_denoise(denoiser.get(), commands, frame.job(turn % 2 == 0, frame.size)));
        });
      }
      const double buffers = quantile(times[0].gpu, 0.5);
      const double images = quantile(times[1].gpu, 0.5);
      std::printf(
          "%ux%u %s: buffers %.3f ms, images %.3f ms (%+.1f%%); recording images %.3f ms of CPU, %.3f at the "
          "99th percentile\n",
          frame.size.width, frame.size.height, name, buffers, images, 100 * (images / buffers - 1),
          quantile(times[1].cpu, 0.5), quantile(times[1].cpu, 0.99));
      expect_equal(read(frame, true), read(frame, false), "images and buffers");
    }
  }

  void slice_a_large_job() {
    Frame frame(gpu_, frames_, size(3840, 2160), VK_FORMAT_R16G16B16A16_SFLOAT);
    Times whole;
    measure(1000, whole,
            [&, denoiser = std::shared_ptr(make_denoiser(frame.size))](VkCommandBuffer commands) {
              check(mf_vulkan_record_denoise(denoiser.get(), commands, frame.job(true, frame.size)));
            });
    std::printf("%ux%u whole: %.2f ms\n", frame.size.width, frame.size.height, quantile(whole.gpu, 0.5));
    for (const double budget : {1.0, 0.5, 2.0}) slice(frame, budget);
    expect_equal(read(frame, true), read(frame, false), "a whole job and a sliced one");
  }

  // From 720p to 1440p and back, a few pixels a frame, with a denoiser that was created for 720p.
  void drag_a_window() {
    constexpr uint32_t kSteps = 640;
    Frame frame(gpu_, frames_, size(2560, 1440), VK_FORMAT_R16G16B16A16_SFLOAT);
    const Own<mf_denoiser> denoiser = make_denoiser(size(1280, 720));
    std::vector<double> cpu;
    int refused = 0;
    uint64_t peak = 0;
    for (uint32_t turn = 0; turn <= 2 * kSteps; turn += divisor_) {
      const uint32_t step = std::min(turn, 2 * kSteps - turn);
      VkCommandBuffer commands = frames_.begin();
      const auto start = Clock::now();
      const mf_status status = mf_vulkan_record_denoise(
          denoiser.get(), commands, frame.job(false, size(1280 + 2 * step, 720 + 720 * step / kSteps)));
      cpu.push_back(milliseconds_since(start));
      if (status != MF_ERROR_NOT_READY) check(status);
      refused += status == MF_OK ? 0 : 1;
      frames_.submit();
      peak = std::max(peak, memory_bytes());
      // A display of 240 Hz.
      while (milliseconds_since(start) < 1000.0 / 240) {
      }
    }
    frames_.finish();
    std::printf(
        "dragging: %zu frames, %d not ready, longest recording %.3f ms, at most %.0f MB and %.0f MB at the "
        "end\n",
        cpu.size(), refused, quantile(cpu, 1), static_cast<double>(peak) / 1e6,
        static_cast<double>(memory_bytes()) / 1e6);
  }

 private:
  struct Times {
    std::vector<double> gpu;
    std::vector<double> cpu;
  };

  [[nodiscard]] VkExtent2D size(uint32_t width, uint32_t height) const {
    return {width / divisor_, height / divisor_};
  }

  [[nodiscard]] Own<mf_device> adopt() const {
    const mf_vulkan_device_options options = gpu_.adoption();
    const auto start = Clock::now();
    Own<mf_device> device = create<mf_device>(mf_vulkan_adopt_device, &options);
    mf_device_info info = MF_INIT(mf_device_info);
    check(mf_device_get_info(device.get(), &info));
    std::printf("%s, %s, %s matrices; adopted without a queue in %.0f ms\n", info.name, info.driver,
                info.has_matrices != 0 ? "with" : "without", milliseconds_since(start));
    return device;
  }

  [[nodiscard]] Own<mf_denoiser> make_denoiser(VkExtent2D extent) const {
    const mf_denoiser_options options{.struct_size = sizeof(options),
                                      .width = static_cast<int32_t>(extent.width),
                                      .height = static_cast<int32_t>(extent.height),
                                      .guides = MF_GUIDES_ALBEDO_NORMAL};
    return create<mf_denoiser>(mf_denoiser_create, device_.get(), &options);
  }

  [[nodiscard]] uint64_t memory_bytes() const {
    std::vector<mf_resource_info> kinds(32, MF_INIT(mf_resource_info));
    size_t count = kinds.size();
    check(mf_device_get_resources(device_.get(), kinds.data(), &count));
    uint64_t bytes = 0;
    for (const mf_resource_info& kind : kinds) bytes += kind.bytes.live;
    return bytes;
  }

  // The GPU's times are between timestamps of our own, around all that a call records.
  void measure(double milliseconds, Times& times, const std::function<void(VkCommandBuffer)>& record,
               const std::function<bool()>& may_stop = {}) {
    const auto start = Clock::now();
    size_t frames = 0;
    for (size_t drained = 0; drained < FrameRing::kFramesInFlight; ++frames) {
      VkCommandBuffer commands = frames_.begin();
      if (!frames_.finished_seconds().empty()) times.gpu.push_back(1000 * frames_.finished_seconds()[0]);
      if (drained != 0 ||
          (frames != 0 && milliseconds_since(start) > milliseconds && (!may_stop || may_stop()))) {
        ++drained;
        continue;
      }
      frames_.timestamp();
      const auto before = Clock::now();
      record(commands);
      times.cpu.push_back(milliseconds_since(before));
      frames_.timestamp();
      frames_.submit();
    }
  }

  // Jobs follow one another on a new denoiser, so its first slices, which know no time yet, count too.
  void slice(Frame& frame, double budget) {
    const Own<mf_denoiser> denoiser = make_denoiser(frame.size);
    mf_slice_report report = MF_INIT(mf_slice_report);
    report.is_finished = 1;
    std::vector<bool> has_work;
    int jobs = 0;
    Times all;
    measure(
        1000, all,
        [&](VkCommandBuffer commands) {
          if (report.is_finished != 0)
            check(mf_vulkan_start_slices(denoiser.get(), frame.job(false, frame.size)));
          has_work.push_back(report.is_finished != 0 || report.recorded_fraction < 1);
          check(mf_vulkan_record_slice(denoiser.get(), commands, budget * divisor_ * divisor_, &report));
          jobs += report.is_finished;
        },
        [&] { return report.is_finished != 0; });
    Times times;
    double total = 0;
    for (size_t i = 0; i < has_work.size(); ++i) {
      if (!has_work[i]) continue;
      times.gpu.push_back(all.gpu.at(i));
      times.cpu.push_back(all.cpu[i]);
      total += all.gpu[i];
    }
    const auto count = static_cast<double>(times.gpu.size());
    const auto within = static_cast<double>(
        std::ranges::count_if(times.gpu, [&](double time) { return time < 1.25 * budget; }));
    std::printf(
        "budget %.1f ms: %d jobs of %.1f slices and %.2f ms; median %.3f ms, 95th percentile %.3f, longest "
        "%.3f; "
        "%.1f%% under %.3g ms; recording %.3f ms of CPU\n",
        budget, jobs, count / jobs, total / jobs, quantile(times.gpu, 0.5), quantile(times.gpu, 0.95),
        quantile(times.gpu, 1), 100 * within / count, 1.25 * budget, quantile(times.cpu, 0.5));
  }

  std::vector<std::byte> read(Frame& frame, bool from_buffer) {
    const size_t pixel_bytes = frame.textures[3].format() == VK_FORMAT_R32G32B32A32_SFLOAT ? 16 : 8;
    const Buffer staged(gpu_, pixel_bytes * frame.size.width * frame.size.height, Buffer::Location::kHost);
    VkCommandBuffer commands = frames_.begin();
    full_barrier(commands);
    const VkBufferCopy all{0, 0, staged.size()};
    if (from_buffer) vkCmdCopyBuffer(commands, frame.buffers[3].handle(), staged.handle(), 1, &all);
    if (!from_buffer) frame.textures[3].copy_to(commands, staged, frame.size);
    full_barrier(commands);
    frames_.submit();
    frames_.finish();
    std::vector<std::byte> bytes(staged.size());
    std::memcpy(bytes.data(), staged.mapped(), bytes.size());
    return bytes;
  }

  static void expect_equal(const std::vector<std::byte>& first, const std::vector<std::byte>& second,
                           const std::string& subjects) {
    if (first != second) throw std::runtime_error(subjects + " differ");
    std::printf("  %s give the same bits\n", subjects.c_str());
  }

  uint32_t divisor_;
  Gpu gpu_;
  Own<mf_device> device_;
  FrameRing frames_;
};

}  // namespace

int main(int count, char** arguments) {
  int status = 0;
  const auto report = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "embedding_bench: %s\n", error.what());
      status = 1;
    }
    std::fflush(stdout);
  };
  report([&] {
    Bench bench(count > 1 ? std::clamp(std::stoi(arguments[1]), 1, 360) : 1);
    report([&] { bench.compare_images_and_buffers(); });
    report([&] { bench.slice_a_large_job(); });
    report([&] { bench.drag_a_window(); });
  });
  return status;
}
