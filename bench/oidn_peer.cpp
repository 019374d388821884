// Times Open Image Denoise's CPU device on the frame that `midframe bench` uses, and prints JSON.
// usage: oidn_peer small|base|large WIDTH HEIGHT THREADS RUNS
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

void time_peer(const std::string& network, int width, int height, int threads, int runs) {
  const size_t count = size_t{3} * width * height;
  std::vector<float> color(count);
  std::vector<float> albedo(count);
  std::vector<float> normal(count);
  std::vector<float> output(count, NAN);
  fill_scene_rows(width, height, 0, height, color.data(), albedo.data(), normal.data());

  oidn::DeviceRef device = oidn::newDevice(oidn::DeviceType::CPU);
  device.set("numThreads", threads);
  device.commit();
  oidn::FilterRef filter = device.newFilter("RT");
  for (const auto& [name, image] :
       {std::pair{"color", &color}, {"albedo", &albedo}, {"normal", &normal}, {"output", &output}}) {
    filter.setImage(name, image->data(), oidn::Format::Float3, width, height);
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
  const char* message = nullptr;
  if (device.getError(message) != oidn::Error::None) throw std::runtime_error(message);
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
    if (argc != 6) throw std::runtime_error("usage: oidn_peer small|base|large WIDTH HEIGHT THREADS RUNS");
    time_peer(argv[1], std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4]), std::stoi(argv[5]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "oidn_peer: " << error.what() << '\n';
    return 1;
  }
}
