// The importers that a build leaves out.
#include "base/error.h"
#include "import/formats.h"

namespace mf {

#ifdef MIDFRAME_WITHOUT_ONNX
Model read_onnx(std::span<const std::byte> /*file*/, const std::filesystem::path& /*path*/) {
  fail(Fault::kUnsupported, "this build of Midframe leaves out ONNX");
}
void survey_onnx(std::istream& /*file*/) {}
#endif

#ifdef MIDFRAME_WITHOUT_VGF
Model read_vgf(std::span<const std::byte> /*file*/) {
  fail(Fault::kUnsupported, "this build of Midframe leaves out VGF");
}
#endif

#ifdef MIDFRAME_WITHOUT_SAFETENSORS
Weights read_safetensors(std::span<const std::byte> /*file*/) {
  fail(Fault::kUnsupported, "this build of Midframe leaves out safetensors");
}
void survey_safetensors(std::istream& /*file*/) {}
#endif

}  // namespace mf
