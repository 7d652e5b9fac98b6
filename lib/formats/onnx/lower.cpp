// Standard ONNX has no fused activations, and older opsets lack some operators and spellings.
#include <algorithm>

#include "formats/onnx/custom.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/quantized.hpp"
#include "formats/onnx/sparse.hpp"
#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/integer.hpp"
#include "rewrite/activations.hpp"
#include "rewrite/commit.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

std::optional<Patch> standardForm(const Model& model, const GraphNode& node, bool keepFunctions) {
  const OpDef* op = node.op();
  if (ops::hasFusedActivation(node)) return ops::unfuseActivation(node);
  if (op && op->expand && (model.opset() < op->since || !op->domain.empty()))
    return op->expand(node);
  auto body = keepFunctions ? nullptr : onnx::customBody(model, node);
  if (!body) return std::nullopt;
  Patch patch;
  const Patch::Refs results = patch.addGraph(
      std::move(body), {node.inputs().begin(), node.inputs().end()}, node.name() + "/");
  for (size_t i = 0; i < node.outputs().size(); ++i) patch.replace(node.output(i), results[i]);
  return patch;
}

void expandNodes(const Model& model, Graph& graph, bool keepFunctions) {
  std::vector<GraphNode*> pending;
  for (GraphNode& node : graph.nodes()) pending.push_back(&node);
  while (!pending.empty()) {
    GraphNode& node = *pending.back();
    pending.pop_back();
    if (node.erased()) continue;
    withContext([&] { return node.describe() + " cannot be written as ONNX"; },
                [&] {
                  std::optional<Patch> patch = standardForm(model, node, keepFunctions);
                  if (!patch) return;
                  StagedPatch staged(model, graph, node, std::move(*patch));
                  staged.commit({});
                  for (GraphNode* added : staged.nodes()) {
                    if (added->op() != node.op() || added->body) pending.push_back(added);
                  }
                });
  }
  graph.compact();
}

/// Supplies what ONNX demands in this opset although it has no effect.
void fillInOperands(Graph& graph, GraphNode& node, int64_t opset) {
  const auto supply = [&](size_t index, Tensor tensor) {
    const Value* old = node.input(index);
    const std::string name = node.name() + "." + node.op()->operands[index].name;
    Graph::setOperand(node, index, graph.addWeight(name, std::move(tensor)));
    graph.releaseIfUnused(old);
  };
  const DType dtype = node.output()->type().dtype;
  if (node.is("Gemm") && opset < 11 && !node.input(2))
    supply(2, Tensor::scalar(dtype, 0).reshaped({1}));
  for (const size_t index : {1, 2}) {
    if (node.is("Resize") && (opset == 11 || opset == 12) && !node.input(index))
      supply(index, Tensor::allocate(DType::Float32, {0}));
  }
  if (node.is("Split") && opset >= 18 && !node.input(1))
    node.mutableAttrs().set("num_outputs", std::ssize(node.outputs()));
  for (size_t i = 0; i < std::min(node.inputs().size(), node.op()->operands.size()); ++i) {
    const OperandSpec& spec = node.op()->operands[i];
    const Value* operand = node.input(i);
    if (spec.element == OperandSpec::Scalar && opset >= spec.attributeBefore && operand &&
        operand->constant() && dtype != DType::Unknown && operand->type().dtype != dtype)
      supply(i, operand->constant().as(dtype));
  }
}

void lowerGraph(Model& model, Graph& graph, bool keepFunctions) {
  expandNodes(model, graph, keepFunctions);
  for (GraphNode& node : graph.nodes()) {
    if (const auto custom = onnx::customBody(model, node)) {
      Graph body = custom->clone();
      lowerGraph(model, body, false);
      onnx::makeFunctionCall(model, node, std::move(body));
    }
    if (node.is(node.type())) fillInOperands(graph, node, model.opset());
    onnx::lowerSparseConstant(graph, node, model);
    if (!node.domain().empty() && versionOf(model.opsets, node.domain()) == 0)
      model.opsets.emplace_back(node.domain(), 1);
  }
  spellOperands(graph, model.opset());
}

}  // namespace

Model lowerToOnnx(const Model& model, const SaveOptions& options) {
  if (ops::hasIntegerLayers(model.graph))
    return lowerToOnnx(onnx::withStandardQuantization(model, options.qonnx), options);
  Model lowered = joined(model);  // So that each activation is named after its layer.
  std::erase_if(lowered.functions,
                [](const auto& function) { return function->domain == kCustomDomain; });
  forEachGraph(lowered.graph,
               [&](Graph& graph) { lowerGraph(lowered, graph, options.keepFunctions); });
  makeNamesUnique(lowered.graph);
  return lowered;
}

}  // namespace ceras
