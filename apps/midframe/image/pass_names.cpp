#include "image/pass_names.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include "support/text.h"

namespace midframe::tool {
namespace {

struct KnownPass {
  std::string_view name;
  PassKind kind;
};

// The renderers' names for beauties and guides, simplified. Earlier ones are preferred: guides that were made
// for a denoiser, then whole albedos before diffuse ones, and shading normals before geometric ones.
constexpr KnownPass kKnownPasses[] = {
    {"", PassKind::kBeauty},                // plain R, G, B
    {"noisyimage", PassKind::kBeauty},      // Blender, where its own denoiser has cleaned "Combined"
    {"combined", PassKind::kBeauty},        // Blender
    {"rgba", PassKind::kBeauty},            // Arnold, Nuke
    {"rgb", PassKind::kBeauty},             // Nuke
    {"beauty", PassKind::kBeauty},          // Octane, Redshift
    {"octbeauty", PassKind::kBeauty},       // Octane in Blender
    {"c", PassKind::kBeauty},               // Karma, Mantra
    {"ci", PassKind::kBeauty},              // RenderMan
    {"rgbcolor", PassKind::kBeauty},        // V-Ray
    {"cshadingbeauty", PassKind::kBeauty},  // Corona
    {"pathtracer", PassKind::kBeauty},      // Unreal
    {"finalimage", PassKind::kBeauty},      // Unreal
    {"color", PassKind::kPerhapsBeauty},
    {"colour", PassKind::kPerhapsBeauty},
    {"image", PassKind::kPerhapsBeauty},  // Blender's File Output node

    {"denoisingalbedo", PassKind::kAlbedo},      // Blender
    {"denoisealbedo", PassKind::kAlbedo},        // Arnold, Octane
    {"denoisealbedonoice", PassKind::kAlbedo},   // Arnold
    {"albedo", PassKind::kAlbedo},               // Arnold, Karma, Mitsuba, pbrt, RenderMan
    {"diffusealbedo", PassKind::kAlbedo},        // Arnold
    {"vraydiffusefilter", PassKind::kAlbedo},    // V-Ray
    {"diffusefilter", PassKind::kAlbedo},        // Octane, Redshift, V-Ray
    {"diffusefilterbeauty", PassKind::kAlbedo},  // Octane
    {"diffusefilterinfo", PassKind::kAlbedo},    // Octane
    {"octdifffilter", PassKind::kAlbedo},        // Octane in Blender
    {"albedodiffuse", PassKind::kAlbedo},        // Karma
    {"basecolor", PassKind::kAlbedo},            // Karma, Mantra, Unreal
    {"exportbasecolor", PassKind::kAlbedo},      // Karma, Mantra
    {"diffcolor", PassKind::kAlbedo},            // Mantra
    {"cshadingsourcecolor", PassKind::kAlbedo},  // Corona; its CShading_Albedo paints bright surfaces red
    {"diffuse", PassKind::kAlbedoInVray},

    {"denoisingnormal", PassKind::kNormal},           // Blender
    {"denoisenormal", PassKind::kNormal},             // Octane
    {"vraybumpnormals", PassKind::kNormal},           // V-Ray
    {"bumpnormals", PassKind::kNormal},               // Redshift, V-Ray
    {"shnormal", PassKind::kNormal},                  // Mitsuba
    {"shadingnormal", PassKind::kNormal},             // Octane
    {"normalshading", PassKind::kNormal},             // Octane
    {"octshadingnormal", PassKind::kNormal},          // Octane in Blender
    {"cgeometrynormalsshading", PassKind::kNormal},   // Corona
    {"ns", PassKind::kNormal},                        // pbrt
    {"normal", PassKind::kNormal},                    // Blender, RenderMan
    {"normals", PassKind::kNormal},                   // V-Ray
    {"nn", PassKind::kNormal},                        // RenderMan
    {"n", PassKind::kNormal},                         // Arnold, Karma, Mantra, Redshift
    {"nnoice", PassKind::kNormal},                    // Arnold
    {"hitn", PassKind::kNormal},                      // Karma
    {"hitnfacing", PassKind::kNormal},                // Karma
    {"hitncamera", PassKind::kNormal},                // Karma
    {"worldnormals", PassKind::kNormal},              // V-Ray
    {"worldnormal", PassKind::kNormal},               // Unreal
    {"nworld", PassKind::kNormal},                    // RenderMan
    {"cameranormal", PassKind::kNormal},              // Unreal
    {"vraynormals", PassKind::kNormal},               // V-Ray
    {"smoothnormal", PassKind::kNormal},              // Octane
    {"normalsmooth", PassKind::kNormal},              // Octane
    {"octsmoothnormal", PassKind::kNormal},           // Octane in Blender
    {"geometricnormal", PassKind::kNormal},           // Octane
    {"normalgeometric", PassKind::kNormal},           // Octane
    {"octgeonormal", PassKind::kNormal},              // Octane in Blender
    {"cgeometrynormalsgeometry", PassKind::kNormal},  // Corona
    {"ng", PassKind::kNormal}};                       // Karma

// Unreal names a pass after its main pass and its material, as in FinalImageMovieRenderQueue_WorldNormal.
// Pipelines put "aov" before any name.
constexpr std::string_view kPassPrefixes[] = {"aov", "finalimage", "pathtracer", "movierenderqueue"};

// Users name guides too, as in "normalWorld" and "oidn_albedo". Any other word may make it a lobe's albedo,
// a normal in tangent space or a variance.
constexpr KnownPass kGuideWords[] = {{"albedo", PassKind::kAlbedo},
                                     {"normal", PassKind::kNormal},
                                     {"normals", PassKind::kNormal},
                                     {"n", PassKind::kNormal}};
constexpr std::string_view kGuideQualifiers[] = {
    "aux",   "beauty", "cam", "camera",  "denoise", "denoiser", "denoising", "guide", "oidn",
    "optix", "pass",   "rs",  "shading", "space",   "view",     "world",     "ws"};

// Users name other passes freely, so these are told by what their names contain. A stem counts anywhere, and
// a word only as a whole. A symbol is a word that counts only where nothing suggests a component.
constexpr std::string_view kDataStems[] = {
    "camdist",          "cgeometry",  "cinfo",      "cmasking",    "coverage",   "cputime",
    "crypto",           "ctexmap",    "curvature",  "depth",       "disparity",  "displacement",
    "distance",         "drbucket",   "extratex",   "facingratio", "glossiness", "heatmap",
    "hitdist",          "hitproxy",   "index",      "instanceid",  "invdensity", "layercolor",
    "lightinganalysis", "materialid", "matid",      "meshid",      "metallic",   "metalness",
    "motion",           "mtlid",      "multimatte", "noiselevel",  "normal",     "objectbuffer",
    "objectid",         "objid",      "position",   "primid",      "puzzle",     "raycount",
    "rayradius",        "rayspread",  "renderid",   "rendertime",  "roughness",  "sample",
    "segmentation",     "shaderid",   "stencil",    "stmap",       "tangent",    "texcoord",
    "variance",         "vector",     "velocity",   "wirecolor",   "wireframe",  "worldpoint",
    "worldpos",         "zfiltered"};
constexpr std::string_view kDataWords[] = {"flow", "id",  "ids", "ior", "mist", "mse",  "mv",
                                           "mvec", "mvs", "pos", "ppm", "ppp",  "pref", "uv",
                                           "uvs",  "uvw", "var", "vec", "vel",  "wpp"};
// These also count at the end of a word, as in "charmask".
constexpr std::string_view kDataEndings[] = {"mask", "masks", "matte", "mattes"};
constexpr std::string_view kDataSymbols[] = {
    "backward", "bwd",     "dist",  "dpcameradtime", "dpdtime", "dpdu",     "dpdv",  "dpdw",   "element",
    "forward",  "fwd",     "hitng", "hitp",          "hitpz",   "hitstack", "hituv", "mm",     "n",
    "ncam",     "ncamera", "ng",    "ngn",           "nobj",    "nref",     "nw",    "nworld", "p",
    "pcam",     "pcamera", "po",    "pobj",          "pobject", "point",    "pw",    "pworld", "pz",
    "rest",     "speed",   "st",    "wnref",         "wp",      "wpref",    "xyz",   "z",      "zback"};
// These count only as the whole name, since they may as well be things in the picture.
constexpr std::string_view kDataNames[] = {"clown",      "instance", "instances",   "label",    "labels",
                                           "noise",      "non",      "objectlabel", "octnoise", "rayorigin",
                                           "scenedepth", "semantic", "tn",          "vn"};
// What the name of a data pass may hold beside the terms above.
constexpr std::string_view kDataQualifiers[] = {"camera", "object", "oct",  "pass",
                                                "rs",     "s",      "vray", "world"};
// A light group is named after the beauty, as in "Combined_key_light".
constexpr std::string_view kLightGroupPrefixes[] = {"beauty", "c", "combined", "rgba"};
// A component is left noisy without a warning, so no stem may occur in other words, as "light" would in
// "daylight".
constexpr std::string_view kComponentStems[] = {
    "albedo",   "atmosph",       "caustic",    "cessential", "denoised",    "denoiser", "diffuse",
    "direct",   "effectsresult", "emission",   "emitter",    "environment", "glossy",   "illum",
    "lighting", "occlusion",     "opacity",    "rawlight",   "reflect",     "refract",  "scatter",
    "shadow",   "specular",      "subsurface", "translucen", "transmi",     "volume"};
constexpr std::string_view kComponentWords[] = {"alpha",  "ao",   "coat",  "diff",  "emit",   "env",
                                                "filter", "gi",   "gloss", "light", "lights", "rawgi",
                                                "refl",   "refr", "sheen", "spec",  "sss",    "trans"};

constexpr std::string_view kVrayPasses[] = {"bumpnormals", "gi",       "lighting",    "normals",
                                            "rawgi",       "rawlight", "worldnormals"};

constexpr std::pair<std::string_view, std::string_view> kBlenderSpellings[] = {
    {"diffdir", "diffusedirect"},
    {"diffind", "diffuseindirect"},
    {"diffcol", "diffusecolor"},
    {"glossdir", "glossydirect"},
    {"glossind", "glossyindirect"},
    {"glosscol", "glossycolor"},
    {"transdir", "transmissiondirect"},
    {"transind", "transmissionindirect"},
    {"transcol", "transmissioncolor"},
    {"volumedir", "volumedirect"},
    {"volumeind", "volumeindirect"},
    {"emit", "emission"},
    {"env", "environment"},
    {"ao", "ambientocclusion"}};

bool is_listed(std::span<const std::string_view> list, std::string_view name) {
  return std::ranges::count(list, name) > 0;
}

// "VRayMtlID_2" has the words v, ray, mtl and id.
std::vector<std::string> words_of(std::string_view name) {
  const auto letter = [&](size_t i) { return i < name.size() ? static_cast<unsigned char>(name[i]) : 0; };
  std::vector<std::string> words;
  for (size_t i = 0; i < name.size(); ++i) {
    if (std::isalpha(letter(i)) == 0) continue;
    const bool is_capital = std::isupper(letter(i)) != 0;
    if (i == 0 || std::isalpha(letter(i - 1)) == 0 ||
        (is_capital && (std::islower(letter(i - 1)) != 0 || std::islower(letter(i + 1)) != 0))) {
      words.emplace_back();
    }
    words.back() += static_cast<char>(std::tolower(letter(i)));
  }
  return words;
}

// Users add it to any name, as in "idpass" and "UV_Pass".
std::string_view without_pass(std::string_view name) {
  constexpr std::string_view kEnding = "pass";
  if (name.ends_with(kEnding)) name.remove_suffix(kEnding.size());
  return name;
}

bool is_light_group(std::string_view name) {
  return is_listed(kLightGroupPrefixes, lower_case(name.substr(0, name.find_first_of("_- ")))) &&
         lower_case(name).find("denois") == std::string::npos;
}

bool is_run_of(std::string_view letters, std::initializer_list<std::span<const std::string_view>> lists) {
  // Whether the letters before each position are a run of terms.
  std::vector<bool> is_reached(letters.size() + 1);
  is_reached.front() = true;
  for (size_t at = 0; at < letters.size(); ++at) {
    if (!is_reached[at]) continue;
    for (const std::span<const std::string_view> list : lists) {
      for (const std::string_view term : list) {
        if (letters.substr(at).starts_with(term)) is_reached[at + term.size()] = true;
      }
    }
  }
  return is_reached.back();
}

std::optional<PassKind> guess_guide(std::string_view simple) {
  for (const auto& [word, kind] : kGuideWords) {
    for (size_t at = simple.find(word); at != simple.npos; at = simple.find(word, at + 1)) {
      if (is_run_of(simple.substr(0, at), {kGuideQualifiers}) &&
          is_run_of(simple.substr(at + word.size()), {kGuideQualifiers}))
        return kind;
    }
  }
  return std::nullopt;
}

PassKind guess_kind(std::string_view name, std::string_view simple) {
  if (const std::optional<PassKind> guide = guess_guide(simple)) return *guide;
  const std::vector<std::string> words = words_of(name);
  const auto mentions = [&](std::span<const std::string_view> stems,
                            std::span<const std::string_view> whole) {
    return std::ranges::any_of(stems, [&](auto stem) { return simple.find(stem) != simple.npos; }) ||
           std::ranges::any_of(words,
                               [&](const std::string& word) { return is_listed(whole, without_pass(word)); });
  };
  if (simple == "composition") return PassKind::kUnknown;  // It only contains "position".
  const bool is_matte = std::ranges::any_of(words, [](const std::string& word) {
    return std::ranges::any_of(kDataEndings,
                               [&](auto ending) { return without_pass(word).ends_with(ending); });
  });
  if (is_matte || mentions(kDataStems, kDataWords) || is_listed(kDataSymbols, simple) ||
      is_listed(kDataNames, simple))
    return PassKind::kData;
  if (mentions(kComponentStems, kComponentWords) || other_spelling(simple) != simple)
    return is_light_group(name) ? PassKind::kUnknown : PassKind::kComponent;
  return mentions({}, kDataSymbols) ? PassKind::kData : PassKind::kUnknown;
}

}  // namespace

PassMeaning meaning_of(std::string_view name) {
  const std::string whole = simplified(name);
  std::string_view simple = whole;
  for (const std::string_view prefix : kPassPrefixes) {
    if (simple.starts_with(prefix) && simple != prefix) simple.remove_prefix(prefix.size());
  }
  const KnownPass* known = std::ranges::find(kKnownPasses, simple, &KnownPass::name);
  if (known == std::end(kKnownPasses))
    return {guess_kind(name, without_pass(simple)), std::size(kKnownPasses)};
  return {known->kind, static_cast<size_t>(known - kKnownPasses)};
}

bool names_only_data(std::string_view name) {
  return is_run_of(join(words_of(name), ""),
                   {kDataStems, kDataWords, kDataEndings, kDataSymbols, kDataNames, kDataQualifiers});
}

std::string simplified(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result,
                [](char letter) { return std::string_view(" _-()").find(letter) != std::string_view::npos; });
  return result;
}

bool is_vray_pass(std::string_view name) { return name.starts_with("vray") || is_listed(kVrayPasses, name); }

std::string_view other_spelling(std::string_view name) {
  for (const auto& [brief, full] : kBlenderSpellings) {
    if (name == brief) return full;
    if (name == full) return brief;
  }
  return name;
}

}  // namespace midframe::tool
