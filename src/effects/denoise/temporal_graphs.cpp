#include "effects/denoise/temporal_graphs.h"

#include "effects/denoise/temporal_operators.h"

namespace mf {
namespace {

ValueId add_pass(Graph& graph, const char* name, Extent size) {
  return graph.add_input(name, ValueKind::kImage, {size.height, size.width});
}

ValueId add_words(Graph& graph, const std::string& name, int64_t count) {
  return graph.add_input(name, ValueKind::kTensor, {count}, ElementType::kInt32);
}

std::vector<ValueId> add_frames(Graph& graph, size_t count, Extent size) {
  constexpr std::array kNames{"frame", "frame - 1", "frame + 1", "frame - 2", "frame + 2"};
  std::vector<ValueId> frames(count);
  for (size_t i = 0; i < count; ++i)
    frames[i] = add_words(graph, kNames.at(i), 2 * temporal::plane_start(temporal::kPlanes, size));
  return frames;
}

ValueId add_verdicts(Graph& graph, const op::TemporalStage& stage, const std::vector<ValueId>& frames) {
  return graph.add_node("judge", op::Judge{stage},
                        {graph.add_node("compare", op::Compare{stage}, frames), frames[1]});
}

}  // namespace

Graph build_causal_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks) {
  OpenDenoiseGraph open = begin_denoise_graph(settings, networks);
  Graph& graph = open.graph;
  const op::TemporalStage stage{settings.extent, false, settings.repairs};
  const ValueId motion = add_pass(graph, "motion", stage.size);
  const ValueId depth = add_pass(graph, "depth", stage.size);
  const auto [history, next] = graph.add_state(
      "history", {2 * temporal::plane_start(temporal::kExtras, stage.size)}, ElementType::kInt32);
  const ValueId frame = graph.add_node("keep frame", op::KeepFrame{stage},
                                       {open.denoised, open.images[0], motion, motion, depth, open.exposure});
  const ValueId verdicts = add_verdicts(graph, stage, {frame, history, history, history, history});
  graph.add_output(graph.add_node("blend", op::Blend{stage}, {frame, history, history, verdicts, next}));
  graph.add_output(open.exposure);
  return std::move(graph);
}

Graph build_admit_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks) {
  OpenDenoiseGraph open = begin_denoise_graph(settings, networks);
  Graph& graph = open.graph;
  const op::TemporalStage stage{settings.extent, true, settings.repairs};
  const ValueId motion = add_pass(graph, "motion", stage.size);
  const ValueId depth = add_pass(graph, "depth", stage.size);
  const ValueId next_motion = add_pass(graph, "next motion", stage.size);
  graph.add_output(
      graph.add_node("keep frame", op::KeepFrame{stage},
                     {open.denoised, open.images[0], motion, next_motion, depth, open.exposure}));
  open.images.insert(open.images.begin(), open.denoised);
  graph.add_output(graph.add_node("keep samples", op::KeepSamples{stage, open.normal_encoding}, open.images));
  graph.add_output(open.exposure);
  return std::move(graph);
}

Graph build_average_graph(Extent size) {
  Graph graph;
  const op::TemporalStage stage{size, true};
  std::vector<ValueId> inputs = add_frames(graph, 1 + temporal::kLinks, size);
  inputs.push_back(add_verdicts(graph, stage, inputs));
  graph.add_output(inputs.back());
  graph.add_output(graph.add_node("accumulate", op::Accumulate{stage}, inputs));
  return graph;
}

Graph build_result_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks) {
  OpenDenoiseGraph open = begin_denoise_graph(settings, networks);
  Graph& graph = open.graph;
  const ValueId blend = add_words(graph, "blend", 2 * temporal::plane_texels(settings.extent));
  graph.add_output(
      graph.add_node("keep result", op::KeepResult{{settings.extent, true}}, {open.denoised, blend}));
  return std::move(graph);
}

Graph build_blend_graph(Extent size) {
  Graph graph;
  std::vector<ValueId> inputs = add_frames(graph, 3, size);
  constexpr int64_t kCellWords = temporal::kLinks * sizeof(temporal::Verdict) / sizeof(uint32_t);
  inputs.push_back(add_words(graph, "verdicts", temporal::cells_of(size).area() * kCellWords));
  graph.add_output(graph.add_node("blend", op::Blend{{size, true}}, inputs));
  return graph;
}

}  // namespace mf
