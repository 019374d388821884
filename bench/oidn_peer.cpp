// Times Open Image Denoise on the frame that `midframe bench` uses, and prints a line of JSON.
// usage: oidn_peer small|base|large WIDTH HEIGHT THREADS|cuda RUNS
#include <OpenImageDenoise/oidn.hpp>
#include <algorithm>
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/resident_memory.h"
#include "bench/scene.h"
#include "bench/statistics.h"
#include "support/stopwatch.h"

namespace {

using namespace midframe::tool;

void check_peer(oidn::DeviceRef& device) {
  const char* message = nullptr;
  if (device.getError(message) != oidn::Error::None) throw std::runtime_error(message);
}

void time_peer(const std::string& network, int width, int height, const std::string& where, int runs) {
  const size_t count = size_t{3} * width * height;
  std::vector<float> color(count);
  std::vector<float> albedo(count);
  std::vector<float> normal(count);
  std::vector<float> output(count, NAN);
  fill_scene_rows(width, height, 0, height, color.data(), albedo.data(), normal.data());

  const bool is_cpu = where != "cuda";
  oidn::DeviceRef device = oidn::newDevice(is_cpu ? oidn::DeviceType::CPU : oidn::DeviceType::CUDA);
  check_peer(device);
  if (is_cpu) device.set("numThreads", std::stoi(where));
  device.commit();
  check_peer(device);
  oidn::FilterRef filter = device.newFilter("RT");
  const size_t bytes = count * sizeof(float);
  oidn::BufferRef buffer;  // The last is the output's.
  for (const auto& [name, image] :
       {std::pair{"color", &color}, {"albedo", &albedo}, {"normal", &normal}, {"output", &output}}) {
    buffer = is_cpu ? device.newBuffer(image->data(), bytes) : device.newBuffer(bytes, oidn::Storage::Device);
    if (!is_cpu) buffer.write(0, bytes, image->data());
    filter.setImage(name, buffer, oidn::Format::Float3, width, height);
  }
  filter.set("hdr", true);
  filter.set("cleanAux", network == "large");
  filter.set("quality", network == "small" ? oidn::Quality::Fast : oidn::Quality::High);
  filter.commit();

  const Stopwatch warm_up;
  do {
    filter.execute();
  } while (warm_up.seconds() < 1);
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) {
    const Stopwatch stopwatch;
    filter.execute();
    seconds.push_back(stopwatch.seconds());
  }
  if (!is_cpu) buffer.read(0, bytes, output.data());
  check_peer(device);
  if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); })) {
    throw std::runtime_error("the output was not written in full");
  }
  std::cout << R"({"version": ")" << device.get<int>("versionMajor") << '.' << device.get<int>("versionMinor")
            << '.' << device.get<int>("versionPatch") << R"(", "median_ms": )" << median(seconds) * 1e3
            << R"(, "peak_resident_bytes": )" << peak_resident_bytes() << "}\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 6)
      throw std::runtime_error("usage: oidn_peer small|base|large WIDTH HEIGHT THREADS|cuda RUNS");
    time_peer(argv[1], std::stoi(argv[2]), std::stoi(argv[3]), argv[4], std::stoi(argv[5]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "oidn_peer: " << error.what() << '\n';
    return 1;
  }
}
