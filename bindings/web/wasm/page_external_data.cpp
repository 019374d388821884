// A page has no files. Leaving out the code that reads them also leaves out streams and locales.
#include "base/error.h"
#include "import/onnx/external_data.h"

namespace mf::onnx {

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
std::vector<std::byte> ExternalData::read(const std::string& location, uint64_t /*offset*/,
                                          uint64_t /*length*/) {
  fail(Fault::kUnsupported, "the external data '", location,
       "': a model from memory can have none; load it from its file");
}

}  // namespace mf::onnx
