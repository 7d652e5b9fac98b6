// A format spells a model in its own way: ONNX has no fused activations or custom operators. So
// there are two comparisons. Layer by layer, the file must be exactly that spelling, and by its
// outputs, it must agree with the model as it was before the spelling.
#include "tool/read_back.hpp"

#include <algorithm>

#include "formats/onnx/onnx.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "rewrite/driver.hpp"
#include "support/text.hpp"
#include "tool/same_layers.hpp"

namespace ceras {
namespace {

Model readBack(const std::string& path, const OpRegistry& ops) {
  try {
    return loadModel(path, ops);
  } catch (const Error& error) {
    fail<CheckFailed>("it does not open: {}", error.what());
  }
}

template <class ValueList>
void expectSamePorts(const ValueList& want, const ValueList& got, std::string_view kind) {
  if (want.size() != got.size()) fail<CheckFailed>("it has {}", counted(got.size(), kind));
  for (size_t i = 0; i < want.size(); ++i) {
    if (want[i]->name() != got[i]->name() || contradicts(want[i]->type(), got[i]->type())) {
      fail<CheckFailed>("{} '{}', {}, has become '{}', {}", kind, want[i]->name(),
                        want[i]->type().str(), got[i]->name(), got[i]->type().str());
    }
  }
}

/// Reading turns some attributes into operands. This turns them back.
void spellAsInFile(Graph& root, int64_t opset) {
  forEachGraph(root, [&](Graph& graph) {
    spellOperands(graph, opset);
    for (const GraphNode& node : graph.nodes()) {
      if (node.body && node.domain() == kCustomDomain) spellAsInFile(*node.body, opset);
    }
  });
}

void expectSameSpelling(Model want, Model got) {
  for (const auto& [domain, version] : want.opsets) {
    if (versionOf(got.opsets, domain) != version) fail<CheckFailed>("it has another opset");
  }
  spellAsInFile(want.graph, want.opset());
  spellAsInFile(got.graph, got.opset());
  expectSameLayers(want, got);
}

bool refusesInputs(const ModelRun& run) {
  return std::any_of(run.gaps.begin(), run.gaps.end(), [](const Gap& g) { return !g.unsupported; });
}

/// Runs the graph on the smallest of the usual sizes that it takes, and leaves those in `samples`.
ModelRun runOnSeededSamples(const Graph& graph, std::vector<Sample>& samples) {
  constexpr int64_t kMostDynamicAxesAt224 = 2;
  int64_t dynamicAxes = 0;
  for (const GraphValue* input : graph.inputs()) {
    int64_t count = 0;
    for (int64_t axis = 1; axis < input->type().rank(); ++axis)
      count += input->type().dim(axis).known() ? 0 : 1;
    dynamicAxes = std::max(dynamicAxes, count);
  }
  ModelRun run;
  for (const int64_t size : {16, 3, 32, 48, 64, 224}) {
    if (size == 224 && dynamicAxes > kMostDynamicAxesAt224) break;
    try {
      samples = seededSamples(graph, 1, size);
    } catch (const Unsupported&) {
      return {};
    }
    run = runModel(graph, samples, {});
    if (dynamicAxes == 0 || !refusesInputs(run)) break;
  }
  return run;
}

void expectSameOutputs(const Graph& model, const Graph& file, std::vector<Sample> samples) {
  const ModelRun want =
      samples.empty() ? runOnSeededSamples(model, samples) : runModel(model, samples, {});
  if (samples.empty()) return;
  const ModelRun got = runModel(file, samples, {});
  const Tolerance tolerance = Tolerance::forModel(precisionOf(model));
  std::optional<std::pair<ModelRun, ModelRun>> wide;
  for (size_t i = 0; i < want.outputs.size(); ++i) {
    const std::string& name = model.outputs()[i]->name();
    if (want.outputs[i].empty()) continue;
    if (got.outputs[i].empty()) {
      if (!refusesInputs(got) || refusesInputs(want)) continue;
      fail<CheckFailed>("output '{}' cannot be computed: {}", name, got.gaps[0].message);
    }
    Discrepancy found = compareResults(got.outputs[i], want.outputs[i], tolerance);
    if (!found.withinTolerance) {  // A deep model can amplify the evaluator's own rounding.
      if (!wide)
        wide.emplace(runModel(file, samples, {.wide = true}),
                     runModel(model, samples, {.wide = true}));
      if (!wide->first.outputs[i].empty() && !wide->second.outputs[i].empty())
        found = compareResults(wide->first.outputs[i], wide->second.outputs[i], tolerance);
    }
    if (!found.withinTolerance)
      fail<CheckFailed>("output '{}' differs: {}", name, found.describe());
  }
}

}  // namespace

void expectSavedAs(const Model& model, const std::string& path, const SaveOptions& options,
                   std::vector<Sample> samples) {
  const Model file = readBack(path, *model.ops);
  expectSamePorts(model.graph.inputs(), file.graph.inputs(), "input");
  expectSamePorts(model.graph.outputs(), file.graph.outputs(), "output");
  const auto lowered = [&](const Model& one) {
    return formatOfPath(path) == Format::Onnx ? lowerToOnnx(one, options.keepFunctions)
                                              : one.clone();
  };
  expectSameSpelling(lowered(model), lowered(file));  // Reading undoes a part of the lowering.
  expectSameOutputs(model.graph, file.graph, std::move(samples));
}

}  // namespace ceras
