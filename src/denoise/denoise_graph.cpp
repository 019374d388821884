#include "denoise/denoise_graph.h"

#include "base/arithmetic.h"
#include "denoise/standard_weights.h"
#include "formats/lowering.h"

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

void check_settings(const DenoiseSettings& settings) {
  const auto [width, height] = settings.extent;
  if (width < 1 || height < 1 || width > kMaxImageSide || height > kMaxImageSide) {
    fail(Fault::kInvalidArgument, "the size is ", width, "x", height, ", but each side must be 1 to ",
         kMaxImageSide);
  }
  const Content content = settings.content;
  if (settings.guide_count > 0 && content != Content::kHdr && content != Content::kLdr &&
      content != Content::kSrgb) {
    fail(Fault::kInvalidArgument, "guides go only with colour, not with albedo, normals or lightmaps");
  }
}

// One pass of one network over whole images.
struct Filter {
  std::string prefix;
  std::vector<ValueId> images;
  std::vector<op::Encode::Source> sources;
  op::Decode decode;
  ValueId alpha = -1;
};

class GraphBuilder {
 public:
  explicit GraphBuilder(const DenoiseSettings& settings) : settings_(settings) {}

  Graph build() && {
    const Shape size{settings_.extent.height, settings_.extent.width};
    const ValueId requested = graph_.add_input("requested scale", ValueKind::kParameter, {});
    const ValueId input = graph_.add_input("input", ValueKind::kImage, size);
    const ValueId cells =
        graph_.add_node("luminance", op::CellLuminance{settings_.repairs}, {input, requested});
    scale_ = graph_.add_node("exposure", op::Exposure{}, {cells, requested});

    Filter main{.images = {input}, .sources = {{transfer_of(settings_.content), true}}, .alpha = input};
    if (settings_.guide_count > 0) add_guide(main, "albedo", Content::kAlbedo, kAlbedoGuide);
    if (settings_.guide_count > 1) add_guide(main, "normal", Content::kNormal, kNormalGuide);
    if (settings_.denoises_alpha) {
      const op::Encode::Source alpha{.transfer = transfer_of(Content::kLdr), .reads_alpha = true};
      main.alpha =
          add_filter({"alpha/", {input}, {alpha}, {.inner_channels = 1}}, standard_model(Content::kLdr));
      main.decode.alpha_channel = 0;
    }
    if (settings_.model) {
      graph_.add_output(add_filter(main, *settings_.model));
    } else {
      graph_.add_output(
          add_filter(main, load_standard_weights(settings_.weights_directory, main_weights_name(settings_))));
    }
    graph_.add_output(scale_);
    return std::move(graph_);
  }

 private:
  [[nodiscard]] CheckedModel standard_model(Content content) const {
    return load_standard_weights(settings_.weights_directory,
                                 standard_weights_name(content, 0, false, settings_.quality));
  }

  void add_guide(Filter& main, const std::string& name, Content content, const Transfer& transfer) {
    ValueId guide =
        graph_.add_input(name, ValueKind::kImage, {settings_.extent.height, settings_.extent.width});
    if (settings_.guide_noise == GuideNoise::kPrefilter) {
      guide = add_filter({name + "/", {guide}, {{transfer_of(content)}}}, standard_model(content));
    }
    main.images.push_back(guide);
    main.sources.push_back({transfer});
  }

  ValueId add_filter(const Filter& filter, const CheckedModel& network) {
    return naming_failures(network.origin.empty() ? "the model" : network.origin, [&] {
      const auto channels = static_cast<int>(3 * filter.images.size());
      const FeatureSummary summary = summarise_features(network);
      if (summary.input_channels != channels) {
        fail(Fault::kInvalidModel, "it takes ", summary.input_channels, " channels, but the job has ",
             channels, " (three for each input image)");
      }
      const auto [width, height] = settings_.extent;
      const int multiple = std::max(kPaddingMultiple, summary.size_multiple);
      const op::Encode encode{filter.sources, round_up(height, multiple), round_up(width, multiple),
                              settings_.repairs};
      std::vector<ValueId> operands{scale_};
      operands.insert(operands.end(), filter.images.begin(), filter.images.end());
      const ValueId encoded = graph_.add_node(filter.prefix + "encode", encode, operands);

      const std::vector<ValueId> results = lower_model(network.model, graph_, {encoded}, filter.prefix);
      const Shape wanted{1, 3, encode.height, encode.width};
      if (results.size() != 1 || graph_.value(results[0]).shape != wanted) {
        fail(Fault::kInvalidModel, "a denoiser needs one output of shape ", to_string(wanted),
             ", but it gives ", results.size(), " of shape ", to_string(graph_.value(results[0]).shape));
      }
      op::Decode decode = filter.decode;
      decode.transfer = filter.sources[0].transfer;
      decode.is_scaled = filter.sources[0].is_scaled;
      decode.height = height;
      decode.width = width;
      operands = {results[0], scale_};
      if (filter.alpha >= 0) operands.push_back(filter.alpha);
      return graph_.add_node(filter.prefix + "decode", decode, operands);
    });
  }

  const DenoiseSettings& settings_;
  Graph graph_;
  ValueId scale_ = -1;
};

}  // namespace

Graph build_denoise_graph(const DenoiseSettings& settings) {
  check_settings(settings);
  return GraphBuilder(settings).build();
}

std::string main_weights_name(const DenoiseSettings& settings) {
  if (settings.model) return "";
  return standard_weights_name(settings.content, settings.guide_count,
                               settings.guide_noise != GuideNoise::kNoisy, settings.quality);
}

float requested_scale(Content content, float input_scale) {
  return input_scale == 0 && !transfer_of(content).is_hdr ? 1 : input_scale;
}

}  // namespace mf
