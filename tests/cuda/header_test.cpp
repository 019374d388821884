// midframe/cuda.h, as a CUDA program uses it. Without MIDFRAME_CUDA_DRIVER it runs on a real GPU. Each result
// is compared, bit for bit, with that of the same job on host memory.
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <future>
#include <map>
#include <numeric>
#include <optional>
#include <random>

#include "base/half.h"
#include "support/failures.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

using Bytes = std::vector<std::byte>;
using midframe::Denoiser;
using midframe::Model;

constexpr int kWidth = 20;
constexpr int kHeight = 12;

void* find_in_driver(const char* name) {
  const char* named = std::getenv("MIDFRAME_CUDA_DRIVER");
  static void* const driver = dlopen(named != nullptr ? named : "libcuda.so.1", RTLD_NOW);
  return dlsym(driver, name);
}

template <class... Arguments>
void cu(const char* name, Arguments... arguments) {
  EXPECT_EQ(reinterpret_cast<int (*)(Arguments...)>(find_in_driver(name))(arguments...), 0) << name;
}

const midframe::Device& device() {
  static const auto* const opened = [] {
    auto* made = new midframe::Device(
        {.id = "cuda:0", .flags = MF_DEVICE_SHARE_MEMORY, .warning = [](void*, const char* message) {
           if (!std::string_view(message).starts_with("repaired")) ADD_FAILURE() << message;
         }});
    void* context = nullptr;
    cu("cuDevicePrimaryCtxRetain", &context, 0);
    cu("cuCtxPushCurrent_v2", context);
    return made;
  }();
  return *opened;
}

mf_cuda_stream new_stream() {
  constexpr unsigned kNonBlocking = 1;
  device();
  mf_cuda_stream stream = nullptr;
  cu("cuStreamCreate", &stream, kNonBlocking);
  return stream;
}

// A copy of some bytes in the GPU's memory.
class OnGpu {
 public:
  explicit OnGpu(const Bytes& bytes) : size_(bytes.size()) {
    midframe::check(mf_cuda_allocate(device_, size_, &data_));
    cu("cuMemcpyAsync", data_, bytes.data(), size_, nullptr);
    cu("cuStreamSynchronize", nullptr);
  }
  ~OnGpu() { mf_cuda_free(device_, data_); }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] Bytes read(mf_cuda_stream stream = nullptr) const {
    Bytes bytes(size_);
    cu("cuMemcpyAsync", bytes.data(), data_, size_, stream);
    cu("cuStreamSynchronize", stream);
    return bytes;
  }

 private:
  mf_device* device_ = device().get();
  size_t size_;
  void* data_ = nullptr;
};

// Values from 0 to 1, after `skipped` bytes.
Bytes noise(unsigned seed, size_t count = 8192, mf_type type = MF_TYPE_FLOAT32, size_t skipped = 0) {
  std::mt19937 random(seed);
  const size_t size = midframe::size_of(type);
  Bytes bytes(skipped + count * size);
  for (size_t i = 0; i < count; ++i) {
    const float value = std::uniform_real_distribution(0.1F, 0.9F)(random);
    const uint16_t half = float_to_half(value);
    std::memcpy(&bytes[skipped + i * size], size == 4 ? static_cast<const void*>(&value) : &half, size);
  }
  return bytes;
}

// A blur, which compiles far sooner than a standard network.
const Model& blur() {
  static const Model model = [] {
    const std::vector taps(size_t{3} * 3 * 9, 1.0F / 27);
    midframe::Builder builder;
    builder.add_input("x", {1, 3, -1, -1});
    builder.add_weight("w", {3, 3, 3, 3}, taps.data());
    builder.add_node("Conv", {"x", "w"}, {"y"}, {{.name = "pads", .ints = {1, 1, 1, 1}}});
    builder.add_output("y");
    return Model(builder);
  }();
  return model;
}

Denoiser new_denoiser(mf_temporal temporal = MF_TEMPORAL_OFF) {
  return {device(), {.width = kWidth, .height = kHeight, .model = blur().get(), .temporal = temporal}};
}

mf_image at(void* data, mf_image layout = {.channels = 3}) {
  layout.data = data;
  if (layout.width == 0) layout.width = kWidth, layout.height = kHeight;
  return layout;
}

TEST(Cuda, AnyLayoutGivesTheHostsBitsAndLeavesOtherBytesAlone) {
  struct Case {
    const char* name;
    mf_image input;
    mf_image output;
  };
  constexpr mf_type kHalf = MF_TYPE_FLOAT16;
  constexpr mf_image kPass{.offset = 20, .channels = 3, .pixel_stride = 44, .row_stride = 1100};
  const std::array<Case, 6> cases{
      {{"dense", {.channels = 3}, {.offset = 8000, .channels = 3}},
       {"wide strides, in place", kPass, kPass},
       {"bottom-up, to columns",
        {.offset = 4096, .channels = 4, .row_stride = -320},
        {.offset = 8000, .channels = 4, .pixel_stride = 208, .row_stride = 16}},
       {"an alpha that stays", {.channels = 3, .pixel_stride = 16}, {.offset = 8000, .channels = 4}},
       {"halves",
        {.channels = 3, .type = kHalf, .pixel_stride = 10},
        {.offset = 8, .channels = 4, .type = kHalf, .pixel_stride = 24}},
       {"misaligned",
        {.offset = 1, .channels = 3, .pixel_stride = 16},
        {.offset = 8003, .channels = 3, .pixel_stride = 13}}}};
  Denoiser denoiser = new_denoiser();
  mf_cuda_stream stream = new_stream();
  for (const Case& each : cases) {
    const Bytes before = noise(1, 8192, each.input.type, each.input.offset % 2);
    Bytes wanted = before;
    mf_image input = at(wanted.data(), each.input);
    mf_image output = at(wanted.data(), each.output);
    const mf_denoise_job job{.input = &input, .output = &output};
    denoiser.run(job);
    ASSERT_NE(wanted, before);
    for (const bool blocks : {false, true}) {
      const OnGpu memory(before);
      input.data = output.data = memory.data();
      blocks ? void(denoiser.run_after(stream, job)) : denoiser.enqueue(stream, job);
      EXPECT_EQ(memory.read(blocks ? nullptr : stream), wanted) << each.name << (blocks ? ", blocking" : "");
    }
  }
}

TEST(Cuda, JobsKeepTheOrderOfTheirStreamsAndOfTheirCallsAndDoNotWait) {
  Denoiser denoiser = new_denoiser();
  Bytes wanted = noise(2);
  const OnGpu rendered(wanted);
  const OnGpu frame(noise(3));
  mf_image image = at(wanted.data());
  const mf_denoise_job job{.input = &image, .output = &image};
  constexpr int kHeld = 3;
  for (int i = 0; i < kHeld + MF_CUDA_MAX_ENQUEUED_JOBS; ++i) denoiser.run(job);

  const std::array streams{new_stream(), new_stream()};
  image.data = frame.data();
  // The first job allocates. Its outcome is read now, because lavapipe's timestamps wait for the whole queue.
  denoiser.enqueue(streams[0], job);
  midframe::check(mf_device_finish_frames(device().get()));
  denoiser.outcome();
  std::promise<void> gate;
  void (*hold)(void*) = [](void* closed) { static_cast<std::promise<void>*>(closed)->get_future().wait(); };
  cu("cuLaunchHostFunc", streams[0], hold, &gate);
  cu("cuMemcpyAsync", frame.data(), rendered.data(), wanted.size(), streams[0]);
  int count = 0;
  for (; count < kHeld; ++count) denoiser.enqueue(streams.at(count % 2), job);
  gate.set_value();
  for (; count < kHeld + MF_CUDA_MAX_ENQUEUED_JOBS; ++count) denoiser.enqueue(streams.at(count % 2), job);
  EXPECT_EQ(frame.read(streams.at((count - 1) % 2)), wanted);
}

TEST(Cuda, AnEnqueuedJobHasAnOutcome) {
  Denoiser denoiser = new_denoiser();
  Bytes pixels = noise(4);
  std::memset(&pixels[120], 0xFF, 4);
  const OnGpu frame(pixels);
  mf_image image = at(pixels.data());
  const mf_denoise_result wanted = denoiser.run({.input = &image, .output = &image});
  image.data = frame.data();
  denoiser.enqueue(nullptr, {.input = &image, .output = &image});
  EXPECT_EQ(frame.read(), pixels);
  EXPECT_EQ(denoiser.outcome().repaired_pixels, 1U);
  EXPECT_EQ(denoiser.outcome().input_scale, wanted.input_scale);
}

TEST(Cuda, AWindowBlocksAndMayMixHostMemoryIn) {
  Denoiser denoiser = new_denoiser(MF_TEMPORAL_WINDOW);
  std::vector still(size_t{kWidth} * kHeight * 2, 0.0F);
  const mf_image passes = at(still.data(), {.channels = 2});
  const mf_temporal_frame frame{.depth_flags = MF_DEPTH_DISTANCE};
  const Bytes before = noise(5);
  Bytes wanted = before;
  const OnGpu memory(before);
  for (void* data : {static_cast<void*>(wanted.data()), memory.data()}) {
    const mf_image image = at(data);
    const mf_image output = at(data, {.offset = 8000, .channels = 3});
    const mf_denoise_job job{
        .input = &image, .output = &output, .depth = &passes, .motion = &passes, .frame = &frame};
    EXPECT_EQ(denoiser.run_after(nullptr, job).has_output, 0);
    EXPECT_EQ(memory.read(), before);
    expect_failure(MF_ERROR_UNSUPPORTED, "window", [&] { denoiser.enqueue(nullptr, job); });
    EXPECT_EQ(denoiser.run_after(nullptr, {.output = &output}).has_output, 1);
  }
  EXPECT_NE(wanted, before);
  EXPECT_EQ(memory.read(), wanted);
}

TEST(Cuda, AnUpscalerKeepsItsHistory) {
  const Bytes file = miniature_upscaler_vgf();
  const Model model{std::span(file)};
  midframe::Upscaler upscaler(
      device(), {.model = model.get(), .output_width = 2 * kWidth, .output_height = 2 * kHeight});
  Bytes wanted = noise(6);
  const OnGpu memory(wanted);
  for (void* data : {static_cast<void*>(wanted.data()), memory.data()}) {
    for (int number = 0; number < 3; ++number) {
      const mf_image color = at(data, {.offset = size_t{400} * number, .channels = 3});
      const mf_image passes = at(data, {.channels = 2, .pixel_stride = 12});
      const mf_image output =
          at(data, {.offset = 8000, .width = 2 * kWidth, .height = 2 * kHeight, .channels = 3});
      const mf_upscale_job job{.color = &color, .depth = &passes, .motion = &passes, .output = &output};
      const mf_upscale_frame frame{
          .near_plane = 1, .far_plane = 9, .vertical_fov = 1, .reset = number == 0 ? 1 : 0};
      if (data != memory.data()) upscaler.run(job, frame);
      if (data == memory.data() && number == 1) upscaler.run_after(nullptr, job, frame);
      if (data == memory.data() && number != 1) upscaler.enqueue(nullptr, job, frame);
    }
  }
  EXPECT_EQ(memory.read(), wanted);
}

TEST(Cuda, AGraphRunsOnTensors) {
  const mf_tensor example = midframe::tensor("x", {1, 3, 5, 7});
  midframe::Runner runner(device(), blur(), {.inputs = &example, .input_count = 1});
  const Bytes before = noise(7, 105);
  Bytes wanted(before.size());
  mf_tensor input = midframe::tensor(runner.inputs()[0], before);
  mf_tensor output = midframe::tensor(runner.outputs()[0], wanted);
  runner.run({input}, {output});
  for (const bool blocks : {false, true}) {
    const OnGpu memory(before);
    input.data = output.data = memory.data();
    blocks ? void(runner.run_after(nullptr, {input}, {output})) : runner.enqueue(nullptr, {input}, {output});
    EXPECT_EQ(memory.read(), wanted);
    mf_tensor turned = input;
    std::swap(turned.extents[2], turned.extents[3]);
    expect_failure(MF_ERROR_INVALID_ARGUMENT, "'x' must be",
                   [&] { runner.enqueue(nullptr, {turned}, {output}); });
    expect_failure(MF_ERROR_INVALID_ARGUMENT, "'x' is missing",
                   [&] { runner.enqueue(nullptr, {}, {output}); });
  }
}

// More axes, and more rows, than one launch covers.
TEST(Cuda, ACopyReversesTheAxes) {
  for (const std::vector<int64_t>& extents : {std::vector<int64_t>{2, 3, 4, 5, 3}, {65537, 2, 2}}) {
    const auto rank = static_cast<int32_t>(extents.size());
    mf_cuda_copy_job job{.struct_size = sizeof(job), .element_bytes = 4, .rank = rank};
    int64_t bytes = 4;
    for (int axis = 0; axis < rank; bytes *= extents[axis++]) job.destination_strides[axis] = bytes;
    for (int axis = 0; axis < rank; ++axis) {
      job.extents[axis] = extents[axis];
      job.source_strides[axis] = bytes / job.destination_strides[axis] / extents[axis] * 4;
    }
    const Bytes before = noise(8, bytes / 4);
    Bytes wanted(bytes);
    for (int64_t from = 0; from < bytes; from += 4) {
      int64_t to = 0;
      for (int axis = 0; axis < rank; ++axis)
        to += from / job.source_strides[axis] % job.extents[axis] * job.destination_strides[axis];
      std::memcpy(&wanted[to], &before[from], 4);
    }
    const OnGpu source(before);
    const OnGpu destination(before);
    job.source = source.data();
    job.destination = destination.data();
    midframe::check(mf_cuda_copy(device().get(), nullptr, &job));
    EXPECT_EQ(destination.read(), wanted);
    job.source = before.data();
    EXPECT_EQ(mf_cuda_copy(device().get(), nullptr, &job), MF_ERROR_INVALID_ARGUMENT);
  }
}

TEST(Cuda, AWrongJobIsRefusedAndWritesNothing) {
  Denoiser denoiser = new_denoiser();
  Bytes pixels = noise(9);
  const OnGpu memory(pixels);
  const mf_image sound = at(memory.data());
  const auto refuses = [&](mf_status status, const char* words, mf_image input,
                           mf_cuda_stream stream = nullptr) {
    expect_failure(status, words, [&] { denoiser.enqueue(stream, {.input = &input, .output = &sound}); });
  };
  refuses(MF_ERROR_INVALID_ARGUMENT, "input image: an enqueued job needs", at(pixels.data()));
  refuses(MF_ERROR_INVALID_ARGUMENT, "within one of",
          at(memory.data(), {.channels = 3, .row_stride = int64_t{1} << 34}));
  refuses(MF_ERROR_INVALID_ARGUMENT, "the denoiser is for",
          at(memory.data(), {.width = 4, .height = 4, .channels = 3}));
  refuses(MF_ERROR_INVALID_ARGUMENT, "channels", at(memory.data(), {.channels = 1}));
  mf_cuda_stream capturing = new_stream();
  void* graph = nullptr;
  cu("cuStreamBeginCapture_v2", capturing, 0);
  refuses(MF_ERROR_UNSUPPORTED, "capturing", sound, capturing);
  cu("cuStreamEndCapture", capturing, &graph);
  const mf_denoise_job cancelled{
      .input = &sound, .output = &sound, .progress = [](void*, double) { return 0; }};
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "progress", [&] { denoiser.enqueue(nullptr, cancelled); });
  expect_failure(MF_ERROR_CANCELLED, "cancelled", [&] { denoiser.run_after(nullptr, cancelled); });
  EXPECT_EQ(mf_device_begin_frame(device().get(), 1000, 0), MF_ERROR_UNSUPPORTED);
  EXPECT_EQ(memory.read(), pixels);

  const mf_image on_host = at(pixels.data());
  denoiser.run({.input = &on_host, .output = &on_host});
  denoiser.enqueue(nullptr, {.input = &sound, .output = &sound});
  EXPECT_EQ(memory.read(), pixels);

  Denoiser on_cpu(midframe::Device("cpu"), {.width = kWidth, .height = kHeight, .model = blur().get()});
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "opened as cuda:N",
                 [&] { on_cpu.enqueue(nullptr, {.input = &sound, .output = &sound}); });
  expect_failure(MF_ERROR_UNSUPPORTED, "no device cuda:99", [] { midframe::Device("cuda:99"); });
}

uint64_t live_bytes() {
  uint64_t bytes = 0;
  for (const mf_resource_info& kind : device().resources()) bytes += kind.bytes.live;
  return bytes;
}

TEST(Cuda, ALargerJobDoesNotWaitAndTheSmallerOnesMemoryGoesLater) {
  Denoiser denoiser = new_denoiser();
  Bytes wanted = noise(11);
  const OnGpu memory(wanted);
  mf_cuda_stream stream = new_stream();
  std::promise<void> gate;
  void (*hold)(void*) = [](void* closed) { static_cast<std::promise<void>*>(closed)->get_future().wait(); };
  for (void* data : {static_cast<void*>(wanted.data()), memory.data()}) {
    if (data == memory.data()) cu("cuLaunchHostFunc", stream, hold, &gate);
    for (const int channels : {3, 4}) {
      const mf_image image = at(data, {.channels = channels});
      const mf_denoise_job job{.input = &image, .output = &image};
      data == memory.data() ? denoiser.enqueue(stream, job) : void(denoiser.run(job));
    }
  }
  const uint64_t with_both = live_bytes();
  gate.set_value();
  midframe::check(mf_device_finish_frames(device().get()));
  EXPECT_EQ(memory.read(), wanted);
  EXPECT_LT(live_bytes(), with_both);
}

TEST(Cuda, OutgrownMemoryStaysBoundedForAHostThatOnlyEnqueues) {
  constexpr int kNarrowest = 52;
  constexpr int kWidest = 64;
  constexpr uint64_t kColumnBytes = sizeof(float) * 3 * kHeight;
  const OnGpu memory(noise(13));
  mf_cuda_stream stream = new_stream();
  std::map<int, Denoiser> by_width;
  const auto enqueue = [&](int width) {
    const mf_image image = at(memory.data(), {.width = width, .height = kHeight, .channels = 3});
    by_width.at(width).enqueue(stream, {.input = &image, .output = &image});
    cu("cuStreamSynchronize", stream);
  };
  for (int width = kWidest; width >= kNarrowest; --width) {
    by_width.emplace(width, Denoiser(device(), {.width = width, .height = kHeight, .model = blur().get()}));
    enqueue(width);
  }
  const uint64_t never_outgrown = live_bytes();
  new_denoiser();  // Its release frees the shared memory.
  for (int width = kNarrowest; width <= kWidest; ++width) enqueue(width);
  EXPECT_GT(live_bytes(), never_outgrown);
  // The input and the output may each have less than three more copies.
  EXPECT_LT(live_bytes(), never_outgrown + kColumnBytes * kWidest * 2 * 3);
}

TEST(Cuda, ReleasingDoesNotWaitForAnotherThreadsJob) {
  Denoiser denoiser = new_denoiser();
  std::optional other(new_denoiser());
  Bytes wanted = noise(12);
  const OnGpu memory(wanted);
  mf_image image = at(wanted.data());
  mf_denoise_job job{.input = &image, .output = &image};
  for (int i = 0; i < 2; ++i) denoiser.run(job);
  image.data = memory.data();
  other->enqueue(new_stream(), job);
  job.progress_user = &other;
  job.progress = [](void* held, double) {
    std::async(std::launch::async, [&] { static_cast<std::optional<Denoiser>*>(held)->reset(); }).get();
    return 1;
  };
  denoiser.run_after(nullptr, job);
  EXPECT_FALSE(other.has_value());
  EXPECT_EQ(memory.read(), wanted);
}

TEST(Cuda, ReleasingWaitsForTheJobsAndFreesTheirMemory) {
  Bytes pixels = noise(10);
  const OnGpu memory(pixels);
  mf_image image = at(pixels.data());
  new_denoiser().run({.input = &image, .output = &image});
  const uint64_t before = live_bytes();
  image.data = memory.data();
  new_denoiser().enqueue(new_stream(), {.input = &image, .output = &image});
  EXPECT_EQ(memory.read(), pixels);
  EXPECT_EQ(live_bytes(), before);
}

TEST(Cuda, DenoisersShareTheirWorkingMemory) {
  const Denoiser first = new_denoiser();
  EXPECT_LT(new_denoiser().info().memory_bytes, first.info().memory_bytes);
}

// Last, and on a device of its own, because the stand-in's loss is for good.
TEST(CudaLoss, ACopyEndsAndFailsAsDoTheCheckAndTheOutcome) {
  if (std::getenv("MIDFRAME_CUDA_DRIVER") == nullptr) GTEST_SKIP() << "it needs the stand-in for CUDA";
  const Bytes before = noise(13, size_t{kWidth} * kHeight * 3);
  const OnGpu noisy(before);
  const OnGpu clean(before);
  midframe::Device lost("cuda:0");
  Denoiser denoiser(lost, {.width = kWidth, .height = kHeight, .model = blur().get()});
  const mf_image input = at(noisy.data());
  const mf_image output = at(clean.data());
  const mf_denoise_job job{.input = &input, .output = &output};
  Bytes copied = before;
  const mf_cuda_copy_job copy{.struct_size = sizeof(copy),
                              .destination = copied.data(),
                              .source = clean.data(),
                              .element_bytes = copied.size()};
  denoiser.enqueue(nullptr, job);
  midframe::check(mf_cuda_copy(lost.get(), nullptr, &copy));
  lost.check_cuda_jobs();
  EXPECT_NE(copied, before);

  setenv("STAND_IN_LOSS", "dead", 1);
  denoiser.enqueue(nullptr, job);
  EXPECT_EQ(mf_cuda_copy(lost.get(), nullptr, &copy), MF_ERROR_DEVICE);
  EXPECT_EQ(copied, Bytes(before.size(), std::byte{0xFF}));
  expect_failure(MF_ERROR_DEVICE, "was lost", [&] { lost.check_cuda_jobs(); });
  expect_failure(MF_ERROR_DEVICE, "was lost", [&] { denoiser.outcome(); });
  expect_failure(MF_ERROR_DEVICE, "was lost", [&] { lost.finish_frames(); });
  expect_failure(MF_ERROR_DEVICE, "was lost", [&] { denoiser.enqueue(nullptr, job); });
  expect_failure(MF_ERROR_DEVICE, "was lost", [&] { denoiser.run_after(nullptr, job); });
}

}  // namespace
}  // namespace mf::test
