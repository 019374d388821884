// The words for the library's enumerations, in flags and in reports alike.
#pragma once

#include <midframe/midframe.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace midframe::tool {

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

inline constexpr Named<mf_content> kContents[] = {{"hdr", MF_CONTENT_HDR},
                                                  {"ldr", MF_CONTENT_LDR},
                                                  {"srgb", MF_CONTENT_SRGB},
                                                  {"albedo", MF_CONTENT_ALBEDO},
                                                  {"albedo-srgb", MF_CONTENT_ALBEDO_SRGB},
                                                  {"normal", MF_CONTENT_NORMAL},
                                                  {"lightmap", MF_CONTENT_LIGHTMAP},
                                                  {"lightmap-directional", MF_CONTENT_LIGHTMAP_DIRECTIONAL}};
inline constexpr Named<mf_temporal> kTemporalModes[] = {
    {"off", MF_TEMPORAL_OFF}, {"causal", MF_TEMPORAL_CAUSAL}, {"window", MF_TEMPORAL_WINDOW}};
inline constexpr Named<mf_guides> kGuides[] = {
    {"none", MF_GUIDES_NONE}, {"albedo", MF_GUIDES_ALBEDO}, {"both", MF_GUIDES_ALBEDO_NORMAL}};
inline constexpr Named<mf_quality> kQualities[] = {
    {"fast", MF_QUALITY_FAST}, {"balanced", MF_QUALITY_BALANCED}, {"high", MF_QUALITY_HIGH}};
inline constexpr Named<mf_precision> kPrecisions[] = {{"auto", MF_PRECISION_AUTO},
                                                      {"fp16", MF_PRECISION_FP16},
                                                      {"fp32", MF_PRECISION_FP32},
                                                      {"fp16-weights", MF_PRECISION_FP16_WEIGHTS}};
inline constexpr Named<mf_alpha> kAlphas[] = {{"keep", MF_ALPHA_KEEP}, {"denoise", MF_ALPHA_DENOISE}};
inline constexpr Named<mf_type> kTypes[] = {
    {"fp32", MF_TYPE_FLOAT32}, {"fp16", MF_TYPE_FLOAT16}, {"int8", MF_TYPE_INT8}, {"uint8", MF_TYPE_UINT8},
    {"int32", MF_TYPE_INT32},  {"int64", MF_TYPE_INT64},  {"bool", MF_TYPE_BOOL}};
inline constexpr Named<mf_device_kind> kDeviceKinds[] = {{"cpu", MF_DEVICE_CPU},
                                                         {"discrete-gpu", MF_DEVICE_DISCRETE_GPU},
                                                         {"integrated-gpu", MF_DEVICE_INTEGRATED_GPU},
                                                         {"software-gpu", MF_DEVICE_SOFTWARE_GPU}};

template <class Value, size_t Count>
std::string name_of(Value value, const Named<Value> (&names)[Count]) {
  for (const Named<Value>& named : names) {
    if (named.value == value) return std::string(named.name);
  }
  return "unknown";
}

}  // namespace midframe::tool
