#include "weights/catalogue.h"

#include <openssl/sha.h>

#include <iomanip>

#include "support/failure.h"

namespace midframe::tool {
namespace {

constexpr StandardWeights kCatalogue[] = {
#include "weights_catalogue.inc"
};

}  // namespace

std::span<const StandardWeights> standard_weights() { return kCatalogue; }

const StandardWeights* find_weights_by_name(std::string_view name) {
  const std::string with_extension = text(name, ".tza");
  for (const StandardWeights& weights : kCatalogue) {
    if (weights.file_name == name || weights.file_name == with_extension) return &weights;
  }
  return nullptr;
}

const StandardWeights* find_weights_by_hash(std::string_view sha256) {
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
  for (const int byte : digest) result += text(std::hex, std::setfill('0'), std::setw(2), byte);
  return result;
}

}  // namespace midframe::tool
