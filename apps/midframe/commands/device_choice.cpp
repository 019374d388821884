#include "commands/device_choice.h"

#include <mutex>

#include "support/console.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

std::mutex prefix_mutex;
std::string warning_prefix;

void show_warning(void* /*user*/, const char* message) {
  const std::scoped_lock lock(prefix_mutex);
  print_warning(warning_prefix + message);
}

}  // namespace

void check_for_denoiser(const DeviceChoice& choice) {
  if (choice.precision == MF_PRECISION_FP16_WEIGHTS)
    throw WrongCall("--precision fp16-weights is not for the denoiser");
}

void check_for_graph(const DeviceChoice& choice) {
  if (choice.max_memory_bytes != 0) throw WrongCall("--max-memory is only for the denoiser");
}

Device open_device(const DeviceChoice& choice) {
  uint32_t flags = 0;
  if (choice.no_matrices) flags |= MF_DEVICE_NO_MATRICES;
  if (choice.standard_matrices) flags |= MF_DEVICE_STANDARD_MATRICES;
  if (choice.no_cache) flags |= MF_DEVICE_NO_CACHE;
  if (choice.shares_memory) flags |= MF_DEVICE_SHARE_MEMORY;
  return Device(mf_device_options{
      .id = choice.id.c_str(), .threads = choice.threads, .flags = flags, .warning = show_warning});
}

WarningSubject::WarningSubject(const std::string& file) {
  const std::scoped_lock lock(prefix_mutex);
  warning_prefix = file + ": ";
}

WarningSubject::~WarningSubject() {
  const std::scoped_lock lock(prefix_mutex);
  warning_prefix.clear();
}

}  // namespace midframe::tool
