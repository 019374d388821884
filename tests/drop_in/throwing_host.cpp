// Throws from its error function, as Open Image Denoise's sample program does. The drop-in is preloaded.
#include <OpenImageDenoise/oidn.h>

#include <cstdio>
#include <stdexcept>

int main() {
  OIDNDevice device = oidnNewDevice(OIDN_DEVICE_TYPE_CPU);
  oidnSetDeviceErrorFunction(
      device, [](void*, OIDNError, const char* message) { throw std::runtime_error(message); }, nullptr);
  oidnCommitDevice(device);
  // A second round shows that no lock was left held.
  for (int round = 0; round < 2; ++round) {
    try {
      oidnNewFilter(device, "Blur");
    } catch (const std::runtime_error& error) {
      std::printf("caught: %s\n", error.what());
    }
  }
  oidnReleaseDevice(device);
}
