#include "backends/gpu/wgsl.h"

#include <algorithm>

#include "base/error.h"

namespace mf::gpu {
namespace {

#include "wgsl_table.inc"

}  // namespace

const WgslSource& wgsl_of(const std::string& code) {
  const auto* found = std::ranges::find(kSources, code, &WgslSource::name);
  if (found == std::end(kSources)) fail(Fault::kInternal, "there is no portable kernel named ", code);
  return *found;
}

std::string with_first_group(std::string_view wgsl) {
  std::string code(wgsl);
  const auto after = [&](std::string_view mark, size_t from = 0) {
    const size_t start = code.find(mark, from);
    if (start == std::string::npos) fail(Fault::kInternal, "a kernel's WGSL lacks '", mark, "'");
    return start + mark.size();
  };
  const auto up_to = [&](char end, size_t start) {
    return code.substr(start, code.find(end, start) - start);
  };
  code.insert(after("}", after("struct Parameters")) - 1,
              text("@align(", sizeof(ParameterWords), ") first_group : vec3<u32>,"));
  const std::string first = up_to(' ', after("var<uniform> ")) + ".first_group";
  const std::pair<std::string_view, std::string> starts[] = {
      {"@builtin(workgroup_id) ", first},
      {"@builtin(global_invocation_id) ",
       text(first, " * vec3<u32>(", up_to(')', after("@workgroup_size(")), ")")}};
  for (const auto& [builtin, start] : starts) {
    if (code.find(builtin) == std::string::npos) continue;
    const size_t parameter = after(builtin);
    const std::string name = up_to(' ', parameter);
    code.insert(after("{", parameter), text("let ", name, " = in_range_", name, " + ", start, ";"));
    code.insert(parameter, "in_range_");
  }
  return code;
}

}  // namespace mf::gpu
