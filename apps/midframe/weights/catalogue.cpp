#include "weights/catalogue.h"

#include <openssl/sha.h>

#include "support/failure.h"

namespace midframe::tool {
namespace {

constexpr StandardWeights kCatalogue[] = {
#include "weights_catalogue.inc"
};

constexpr StandardWeights kUpscaler{"a2ec06664385f66e4e5c73f12bbb66199c32b73b7c376d3e2dcc22866ecddf11",
                                    162748, "nss_v0_1_1_int8.vgf"};

}  // namespace

std::span<const StandardWeights> standard_weights() { return kCatalogue; }

const StandardWeights& upscaler_model() { return kUpscaler; }

const StandardWeights* find_weights_by_name(std::string_view name) {
  if (name == kUpscalerName || name == kUpscaler.file_name) return &kUpscaler;
  const std::string with_extension = text(name, ".tza");
  for (const StandardWeights& weights : kCatalogue) {
    if (weights.file_name == name || weights.file_name == with_extension) return &weights;
  }
  return nullptr;
}

const StandardWeights* find_weights_by_hash(std::string_view sha256) {
  if (sha256 == kUpscaler.sha256) return &kUpscaler;
  for (const StandardWeights& weights : kCatalogue) {
    if (weights.sha256 == sha256) return &weights;
  }
  return nullptr;
}

std::string sha256_of(ByteView bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest) == nullptr) {
    fail("OpenSSL could not compute a SHA-256");
  }
  std::string result;
  for (const int byte : digest) result += formatted("{:02x}", byte);
  return result;
}

}  // namespace midframe::tool
