#include "ops/raise_opset.hpp"

#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/graph_builder.hpp"
#include "ops/opsets.hpp"

namespace ceras {
namespace {

/// Makes `node` a call of `op`, a later definition of its operator. Returns false if it cannot.
bool redefine(const Model& raised, Graph& graph, GraphNode& node, const OpDef& op) {
  const int64_t opset = raised.opset();
  Attrs attrs = node.attrs();
  Values operands(node.inputs().begin(), node.inputs().end());
  if (op.name == "Resize") {
    attrs.set("coordinate_transformation_mode", "asymmetric");
    attrs.set("nearest_mode", "floor");
    const Tensor scales = operands[1]->constant();
    // The old one rounds the other way where it shrinks.
    for (const double scale : scales ? scales.values<double>() : std::vector{0.0}) {
      if (scale < 1 && attrs.text("mode") == "nearest") return false;
    }
    operands.insert(operands.begin() + 1, nullptr);
  } else if (op.name.ends_with("Softmax")) {
    const TensorType& x = node.input(0)->type();
    const int64_t axis = x.shape ? ops::normalizeAxis(attrs.integer("axis"), x.rank()) : 0;
    if (!x.shape) return false;
    if (!ops::dimProduct(std::span(*x.shape).subspan(axis + 1)).is(1)) {
      // The old one covers all axes from its own.
      GraphBuilder build(raised, graph, &node);
      const Value* rows = build.add("Flatten", node.name() + ".rows", operands, {{"axis", axis}});
      const Value* shares =
          build.add(op.name, node.name() + ".flat", {rows}, {{"axis", int64_t{1}}});
      const Value* shape = build.add("Shape", node.name() + ".shape", operands);
      node.retype("Reshape");
      defineNode(graph, node, *raised.ops->find("Reshape", opset), {}, {shares, shape}, opset);
      return true;
    }
    attrs.set("axis", axis);
  } else {
    return false;
  }
  node.retype(op.name);
  defineNode(graph, node, op, std::move(attrs), std::move(operands), opset);
  return true;
}

}  // namespace

void raiseOpset(Model& model, int64_t opset) {
  const int64_t old = model.opset();
  if (old >= opset) return;
  std::erase_if(model.opsets, [](const auto& entry) { return entry.first.empty(); });
  model.opsets.emplace(model.opsets.begin(), "", opset);
  forEachGraph(model.graph, [&](Graph& graph) {
    for (GraphNode& node : graph.nodes()) {
      if (!node.domain().empty() && !model.callee(node)) continue;
      if (node.is("BatchNormalization")) node.mutableAttrs().erase("spatial");
      const OpDef* op = model.ops->find("", node.is("Upsample") ? "Resize" : node.type(), opset);
      const bool same = node.op() ? op == node.op() || (op && redefine(model, graph, node, *op))
                                  : node.domain().empty() && (node.isStandard("If") ||
                                                              sameVersion(node.type(), old, opset));
      if (!same) {
        fail(
            "the result needs opset {}, where {} may mean something else; export the model with "
            "that opset",
            opset, node.describe());
      }
    }
  });
  if (model.irVersion > 0)
    model.irVersion = std::max<int64_t>(model.irVersion, opset > 18 ? 10 : 7);
}

}  // namespace ceras
