#include "oidn_denoise/options.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "support/failure.h"
#include "support/names.h"

namespace midframe::tool {

const char* const kOidnUsage =
    R"(usage: midframe oidn-denoise [FLAGS]    the flags of Open Image Denoise's oidnDenoise
  --hdr FILE, --ldr FILE, --dir FILE   the colour image; --dir is for RTLightmap
  --srgb                               the LDR colour is already sRGB-encoded
  --alb FILE, --nrm FILE               guides, or the input where there is no colour
  --clean_aux                          the guides are free of noise
  --is X                               input scale
  -o FILE                              PFM, PHM, PPM, EXR, PNG, JPEG or TIFF
  -r FILE, --maxerror X                compare the result with this one
  -f RT|RTLightmap                     filter
  -q default|high|balanced|fast        quality
  -t float|half                        sample type; by default each file's
  -w FILE                              TZA weights
  -d N|default|cpu, --ld               choose a device; list them
  --threads N, --affinity 0|1, --maxmem MB, --buffer host|device|managed, --inplace
  -n N                                 run N times, and fail if the results differ
  -v 0-3                               verbosity
)";

namespace {

using oidn::DeviceType;
using oidn::Quality;
using oidn::Storage;

constexpr Named<DeviceType> kDeviceTypes[] = {
    {"default", DeviceType::kDefault}, {"cpu", DeviceType::kCpu}, {"sycl", DeviceType::kSycl},
    {"cuda", DeviceType::kCuda},       {"hip", DeviceType::kHip}, {"metal", DeviceType::kMetal}};
constexpr Named<Quality> kQualityWords[] = {{"default", Quality::kDefault}, {"high", Quality::kHigh},
                                            {"h", Quality::kHigh},          {"balanced", Quality::kBalanced},
                                            {"b", Quality::kBalanced},      {"fast", Quality::kFast},
                                            {"f", Quality::kFast}};
constexpr Named<bool> kIsHalf[] = {{"float", false}, {"f", false}, {"fp32", false},
                                   {"half", true},   {"h", true},  {"fp16", true}};
constexpr Named<Storage> kStorages[] = {
    {"host", Storage::kHost}, {"device", Storage::kDevice}, {"managed", Storage::kManaged}};

// Steps through the words; its failures name the current flag.
class Words {
 public:
  explicit Words(std::span<const char* const> words) : rest_(words) {}

  bool next_flag() {
    if (rest_.empty()) return false;
    flag_ = take();
    if (!flag_.starts_with('-')) fail("expected a flag, not ", in_quotes(flag_));
    return true;
  }

  // `spellings` has a space between each two. Any number of dashes may come in front.
  [[nodiscard]] bool is(std::string_view spellings) const {
    const std::string_view name = flag_.substr(std::min(flag_.find_first_not_of('-'), flag_.size()));
    return std::ranges::count(split(spellings, " "), name) != 0;
  }

  std::string value() {
    if (rest_.empty() || *rest_.front() == '-') fail(flag_, " needs a value");
    return std::string(take());
  }

  template <class Number>
  Number number() {
    const std::string word = value();
    const std::optional<Number> parsed = parse_number<Number>(word);
    if (!parsed) fail(flag_, ": ", in_quotes(word), " is not a number");
    return *parsed;
  }

  template <class Value, size_t Count>
  [[nodiscard]] Value choice(const std::string& word, const Named<Value> (&names)[Count]) const {
    for (const Named<Value>& named : names) {
      if (named.name == lower_case(word)) return named.value;
    }
    fail(flag_, ": ", in_quotes(word), " is not one of its values; see -h");
  }

  [[nodiscard]] std::string_view flag() const { return flag_; }

 private:
  std::string_view take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  std::span<const char* const> rest_;
  std::string_view flag_;
};

}  // namespace

OidnOptions parse_oidn_options(std::span<const char* const> words) {
  if (words.empty()) return {.action = OidnOptions::Action::kHelp};
  OidnOptions o;
  Words w(words);
  const auto choose_device = [&] {
    const std::string word = w.value();
    o.device_number = parse_number<int>(word);
    if (!o.device_number) o.device_type = w.choice(word, kDeviceTypes);
  };
  const std::pair<const char*, std::function<void()>> flags[] = {
      {"d dev device", choose_device},
      {"f filter", [&] { o.filter = w.value(); }},
      {"hdr", [&] { o.color = w.value(), o.is_hdr = true; }},
      {"ldr", [&] { o.color = w.value(), o.is_hdr = false; }},
      {"dir", [&] { o.color = w.value(), o.is_directional = true; }},
      {"srgb", [&] { o.is_srgb = true; }},
      {"alb albedo", [&] { o.albedo = w.value(); }},
      {"nrm normal", [&] { o.normal = w.value(); }},
      {"clean_aux clean-aux cleanAux cleanaux", [&] { o.guides_are_clean = true; }},
      {"is input_scale input-scale inputScale inputscale", [&] { o.input_scale = w.number<float>(); }},
      {"o out output", [&] { o.output = w.value(); }},
      {"r ref reference", [&] { o.reference = w.value(); }},
      {"maxerror maxError max_error maxerr", [&] { o.max_error = w.number<float>(); }},
      {"t type", [&] { o.uses_halves = w.choice(w.value(), kIsHalf); }},
      {"q quality", [&] { o.quality = w.choice(w.value(), kQualityWords); }},
      {"w weights", [&] { o.weights = w.value(); }},
      {"threads", [&] { o.threads = w.number<int>(); }},
      {"affinity", [&] { w.number<int>(); }},  // Midframe pins no threads.
      {"maxmem maxMemoryMB", [&] { o.max_megabytes = w.number<int>(); }},
      {"inplace", [&] { o.in_place = true; }},
      {"buffer", [&] { o.storage = w.choice(w.value(), kStorages); }},
      {"n", [&] { o.runs = std::max(w.number<int>(), 1); }},
      {"v verbose", [&] { o.verbosity = w.number<int>(); }},
      {"ld list_devices list-devices listDevices listdevices",
       [&] { o.action = OidnOptions::Action::kListDevices; }},
      {"h help", [&] { o.action = OidnOptions::Action::kHelp; }}};
  while (o.action == OidnOptions::Action::kDenoise && w.next_flag()) {
    const auto* found = std::ranges::find_if(flags, [&](const auto& flag) { return w.is(flag.first); });
    if (found == std::end(flags)) fail("there is no flag ", w.flag(), "; see -h");
    found->second();
  }
  return o;
}

}  // namespace midframe::tool
