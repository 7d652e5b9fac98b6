// A format spells a model in its own way: ONNX has no fused activations or custom operators. So
// there are two comparisons. Layer by layer, the file must be exactly that spelling, and by its
// outputs, it must agree with the model as it was before the spelling.
#include "verify/read_back.hpp"

#include "formats/onnx/onnx.hpp"
#include "formats/onnx/quantized.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"
#include "rewrite/activations.hpp"
#include "rewrite/driver.hpp"
#include "support/text.hpp"
#include "verify/compare_runs.hpp"
#include "verify/same_layers.hpp"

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

void expectSameOutputs(const Graph& model, const Graph& file, const std::vector<Sample>& samples) {
  const ModelRun want = runModel(model, samples, {});
  const ModelRun got = runModel(file, samples, {});
  RunComparison comparison(model, want, file, got, samples);
  for (size_t i = 0; i < want.outputs.size(); ++i) {
    const std::optional<Discrepancy> found = comparison.of(i);
    if (found && !found->withinTolerance)
      fail<CheckFailed>("output '{}' differs: {}", model.outputs()[i]->name(), found->describe());
  }
}

}  // namespace

void expectSavedAs(const Model& model, const std::string& path, const SaveOptions& options,
                   const std::vector<Sample>& samples) {
  if (formatOfPath(path) == Format::Onnx &&
      ops::hasIntegerLayers(model.graph))  // It rounds otherwise.
    return expectSavedAs(onnx::withStandardQuantization(model, options.qonnx), path, options,
                         samples);
  const Model file = readBack(path, *model.ops);
  expectSamePorts(model.graph.inputs(), file.graph.inputs(), "input");
  expectSamePorts(model.graph.outputs(), file.graph.outputs(), "output");
  const auto lowered = [&](const Model& one) {
    return formatOfPath(path) == Format::Onnx ? lowerToOnnx(one, options) : joined(one);
  };
  expectSameSpelling(lowered(model), lowered(file));  // Reading undoes a part of the lowering.
  expectSameOutputs(model.graph, file.graph, samples);
}

}  // namespace ceras
