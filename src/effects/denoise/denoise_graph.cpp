#include "effects/denoise/denoise_graph.h"

#include <cmath>

#include "base/arithmetic.h"
#include "effects/common/exposure.h"
#include "effects/denoise/operators.h"
#include "effects/denoise/standard_weights.h"
#include "import/lowering.h"
#include "runtime/image_size.h"

namespace mf {
namespace {

constexpr Transfer kAlbedoGuide{};
constexpr Transfer kNormalGuide{.is_signed = true};

Transfer transfer_of(Content content) {
  switch (content) {
    case Content::kHdr: return {Curve::kPerceptual, true};
    case Content::kLightmap: return {Curve::kLogarithmic, true};
    case Content::kLdr:
    case Content::kAlbedo: return {Curve::kSrgb};
    case Content::kNormal:
    case Content::kDirectionalLightmap: return {.is_signed = true};
    case Content::kSrgb:
    case Content::kAlbedoSrgb: break;
  }
  return {};
}

// Without repair, negative components read as 0, as in Open Image Denoise.
bool keeps_negatives(const DenoiseSettings& settings) {
  return settings.repairs && !transfer_of(settings.content).is_signed;
}

void check_settings(const DenoiseSettings& settings) {
  check_size(settings.extent);
  const Content content = settings.content;
  if (settings.guide_count > 0 && content != Content::kHdr && content != Content::kLdr &&
      content != Content::kSrgb) {
    fail(Fault::kInvalidArgument, "guides go only with colour, not with albedo, normals or lightmaps");
  }
  if (settings.temporal != Temporal::kOff && transfer_of(content).is_signed)
    fail(Fault::kInvalidArgument, "temporal denoising does not take normals or directional lightmaps");
}

// One pass of one network over whole images.
struct Filter {
  std::string prefix;
  std::vector<ValueId> images;
  std::vector<op::Encode::Source> sources;
  op::Decode decode;
  ValueId alpha = -1;
};

std::string subject_of(const CheckedModel& network) {
  return network.origin.empty() ? "the model" : network.origin;
}

int padding_multiple(const BlockedSummary& network) {
  // The padding takes part in the result, so it is Open Image Denoise's even for a shallower network.
  constexpr int kPaddingMultiple = 16;
  return std::max(kPaddingMultiple, network.size_multiple);
}

// The network's input, which is padded.
Shape encoded_shape(const BlockedSummary& summary, size_t image_count, Extent size) {
  const auto channels = static_cast<int>(3 * image_count);
  if (summary.input_channels != channels) {
    fail(Fault::kInvalidModel, "it takes ", summary.input_channels, " channels, but the job has ", channels,
         " (three for each input image)");
  }
  const int multiple = padding_multiple(summary);
  return {1, channels, round_up(size.height, multiple), round_up(size.width, multiple)};
}

ValueId add_network(Graph& graph, const CheckedModel& network, ValueId encoded, const std::string& prefix) {
  const std::vector<LoweredOutput> results =
      lower_model(network.model, graph, {encoded}, prefix).unchecked_outputs();
  Shape wanted = graph.value(encoded).shape;
  wanted[1] = 3;
  if (results.size() != 1 || graph.value(results[0].value).shape != wanted) {
    fail(Fault::kInvalidModel, "a denoiser needs one output of shape ", to_string(wanted), ", but it gives ",
         results.size(), " of shape ", to_string(graph.value(results[0].value).shape));
  }
  return results[0].value;
}

// Each of its public functions gives one graph, and ends it.
class GraphBuilder {
 public:
  GraphBuilder(const DenoiseSettings& settings, const DenoiseNetworks& networks)
      : settings_(settings), networks_(networks) {
    const ValueId requested = graph_.add_input("requested scale", ValueKind::kParameter, {});
    const ValueId input = add_image("input");
    const bool desaturates = keeps_negatives(settings_);
    const ValueId cells =
        graph_.add_node("luminance", op::CellLuminance{settings_.repairs, desaturates}, {input, requested});
    scale_ = graph_.add_node("exposure", op::Exposure{desaturates}, {cells, requested});
    main_ = {.images = {input},
             .sources = {{.transfer = transfer_of(settings_.content),
                          .is_scaled = true,
                          .is_desaturated = desaturates}},
             .decode = {.overflows_halves = settings_.overflows_halves()},
             .alpha = input};
  }

  Graph whole() && {
    add_guides();
    add_alpha();
    return finish(add_filter(main_, *networks_.main));
  }

  OpenDenoiseGraph open() && {
    add_guides();
    add_alpha();
    main_.decode.inner_channels = 4;
    const ValueId denoised = add_filter(main_, *networks_.main);
    return {std::move(graph_), main_.images, main_.sources.back().encoding, denoised, scale_};
  }

  Graph before() && {
    add_guides();
    return finish(graph_.add_node("network input", op::Cast{ElementType::kFloat16},
                                  {add_encode(main_, *networks_.main)}));
  }

  Graph after(const Shape& filtered) && {
    add_alpha();
    const ValueId halves =
        graph_.add_input("network output", ValueKind::kTensor, filtered, ElementType::kFloat16);
    return finish(add_decode(main_, graph_.add_node("filtered", op::Cast{ElementType::kFloat32}, {halves})));
  }

 private:
  Graph finish(ValueId result) {
    graph_.add_output(result);
    graph_.add_output(scale_);
    return std::move(graph_);
  }

  ValueId add_image(const std::string& name) {
    return graph_.add_input(name, ValueKind::kImage, {settings_.extent.height, settings_.extent.width});
  }

  void add_guides() {
    if (settings_.guide_count > 0) add_guide("albedo", Content::kAlbedo, kAlbedoGuide);
    if (settings_.guide_count > 1) add_guide("normal", Content::kNormal, kNormalGuide);
  }

  void add_guide(const std::string& name, Content content, const Transfer& transfer) {
    ValueId guide = add_image(name);
    NormalEncoding encoding =
        content == Content::kNormal ? settings_.normal_encoding : NormalEncoding::kSigned;
    if (settings_.guide_noise == GuideNoise::kPrefilter) {
      guide = add_filter({name + "/", {guide}, {{.transfer = transfer_of(content), .encoding = encoding}}},
                         *networks_.prefilters.at(main_.images.size() - 1));
      encoding = NormalEncoding::kSigned;
    }
    main_.images.push_back(guide);
    // The network expects the colour to follow the albedo, and loses up to 2 dB if only one is desaturated.
    main_.sources.push_back({.transfer = transfer,
                             .is_desaturated = content == Content::kAlbedo && keeps_negatives(settings_),
                             .encoding = encoding});
  }

  void add_alpha() {
    if (!settings_.denoises_alpha) return;
    const op::Encode::Source alpha{.transfer = transfer_of(Content::kLdr), .reads_alpha = true};
    main_.alpha = add_filter(
        {"alpha/", {main_.images[0]}, {alpha}, {.inner_channels = 1, .is_alpha = true}, main_.images[0]},
        *networks_.alpha);
    main_.decode.alpha_channel = 0;
  }

  ValueId add_filter(const Filter& filter, const CheckedModel& network) {
    return naming_failures(subject_of(network), [&] {
      return add_decode(filter, add_network(graph_, network, add_encode(filter, network), filter.prefix));
    });
  }

  ValueId add_encode(const Filter& filter, const CheckedModel& network) {
    const BlockedSummary summary = summarise_blocked(network);
    const Shape shape = encoded_shape(summary, filter.images.size(), settings_.extent);
    const op::Encode encode{filter.sources, static_cast<int>(shape[2]), static_cast<int>(shape[3]),
                            settings_.repairs, padding_multiple(summary)};
    std::vector<ValueId> operands{scale_};
    operands.insert(operands.end(), filter.images.begin(), filter.images.end());
    return graph_.add_node(filter.prefix + "encode", encode, operands);
  }

  ValueId add_decode(const Filter& filter, ValueId filtered) {
    op::Decode decode = filter.decode;
    decode.transfer = filter.sources[0].transfer;
    decode.is_scaled = filter.sources[0].is_scaled;
    decode.is_desaturated = filter.sources[0].is_desaturated;
    decode.height = settings_.extent.height;
    decode.width = settings_.extent.width;
    std::vector<ValueId> operands{filtered, scale_};
    if (filter.alpha >= 0) operands.push_back(filter.alpha);
    return graph_.add_node(filter.prefix + "decode", decode, operands);
  }

  const DenoiseSettings& settings_;
  const DenoiseNetworks& networks_;
  Graph graph_;
  ValueId scale_ = -1;
  Filter main_;
};

using LoadWeights = std::function<std::shared_ptr<const CheckedModel>(const std::string& name)>;

DenoiseNetworks choose_networks(const DenoiseSettings& settings, const LoadWeights& load) {
  check_settings(settings);
  const auto load_for = [&](Content content) {
    return load(standard_weights_name(content, 0, false, settings.quality));
  };
  DenoiseNetworks networks{settings.model ? settings.model : load(main_weights_name(settings))};
  for (int guide = 0; settings.guide_noise == GuideNoise::kPrefilter && guide < settings.guide_count; ++guide)
    networks.prefilters.at(guide) = load_for(guide == 0 ? Content::kAlbedo : Content::kNormal);
  if (settings.denoises_alpha) networks.alpha = load_for(Content::kLdr);
  return networks;
}

}  // namespace

std::vector<std::string> needed_weights(DenoiseSettings settings) {
  settings.extent = {1, 1};
  std::vector<std::string> names;
  choose_networks(settings, [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    return nullptr;
  });
  return names;
}

DenoiseNetworks load_networks(const DenoiseSettings& settings) {
  return choose_networks(settings, [&](const std::string& name) {
    const auto given = settings.given_weights.find(name);
    if (given != settings.given_weights.end()) return given->second;
    return std::make_shared<const CheckedModel>(load_standard_weights(settings.weights_directory, name));
  });
}

Graph build_denoise_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks) {
  return GraphBuilder(settings, networks).whole();
}

OpenDenoiseGraph begin_denoise_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks) {
  return GraphBuilder(settings, networks).open();
}

SplitDenoiseGraph build_split_denoise_graph(const DenoiseSettings& settings) {
  const DenoiseNetworks networks = load_networks(settings);
  const CheckedModel& model = *networks.main;
  Graph network;
  naming_failures(subject_of(model), [&] {
    const Shape shape = encoded_shape(summarise_blocked(model), 1 + settings.guide_count, settings.extent);
    network.add_output(
        add_network(network, model, network.add_input("input", ValueKind::kTensor, shape), ""));
  });
  return {GraphBuilder(settings, networks).before(), network,
          GraphBuilder(settings, networks).after(network.value(network.outputs()[0]).shape)};
}

std::string main_weights_name(const DenoiseSettings& settings) {
  if (settings.model) return "";
  return standard_weights_name(settings.content, settings.guide_count,
                               settings.guide_noise != GuideNoise::kNoisy, settings.quality);
}

bool is_hdr(Content content) { return transfer_of(content).is_hdr; }

float requested_scale(Content content, float input_scale, bool is_held) {
  if (input_scale == 0) return is_hdr(content) ? 0 : 1;
  const float scale = std::min(input_scale, std::nextafter(exposure::kScaleIsOnDevice, 0.0F));
  return is_held && is_hdr(content) ? -scale : scale;
}

}  // namespace mf
