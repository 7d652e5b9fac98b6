#include "formats/onnx/custom.hpp"

#include <algorithm>

#include "ops/infer.hpp"
#include "ops/opsets.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

bool sameValue(const Value* a, const Value* b) {
  if (!a || !b) return a == b;
  const bool stored = GraphValue::of(a)->kind == GraphValue::Kind::Weight;
  return a->name() == b->name() && (!stored || a->constant() == b->constant());
}

bool sameBody(const Graph& a, const Graph& b) {
  const auto sameValues = [](const auto& x, const auto& y) {
    return std::equal(x.begin(), x.end(), y.begin(), y.end(), sameValue);
  };
  const auto sameNode = [&](const GraphNode& x, const GraphNode& y) {
    return x.type() == y.type() && x.attrs() == y.attrs() && sameValues(x.inputs(), y.inputs()) &&
           sameValues(x.outputs(), y.outputs());
  };
  return sameValues(a.inputs(), b.inputs()) && sameValues(a.outputs(), b.outputs()) &&
         std::equal(a.nodes().begin(), a.nodes().end(), b.nodes().begin(), b.nodes().end(),
                    sameNode);
}

}  // namespace

std::shared_ptr<const Graph> customBody(const Model& model, const GraphNode& node) {
  if (node.domain() != kCustomDomain) return nullptr;
  if (node.body) return std::make_shared<const Graph>(node.body->clone());
  const CustomOperator* custom = node.op() ? findCustom(model.operators, node.type()) : nullptr;
  if (!custom) return nullptr;
  auto body = std::make_shared<const Graph>(custom->instantiate(callOf(node), model.opset()));
  if (const std::string lack = lackingInOpset(*body, model.opset()); !lack.empty())
    fail("{}", lack);
  return body;
}

void makeFunctionCall(Model& model, GraphNode& call, Graph body) {
  makeNamesUnique(body);
  const std::string type = call.type();
  call.mutableAttrs() = {};  // They are part of the body now.
  call.body.reset();
  for (int variant = 2;; ++variant) {
    const Function* known = model.callee(call);
    if (known && sameBody(known->body, body)) return;
    if (!known) break;
    call.retype(fmt::format("{}_{}", type, variant));
  }
  model.functions.push_back(
      std::make_shared<const Function>(Function{.name = call.type(),
                                                .domain = call.domain(),
                                                .opsets = {{"", model.opset()}},
                                                .body = std::move(body)}));
  if (model.irVersion > 0) model.irVersion = std::max<int64_t>(model.irVersion, 8);
}

}  // namespace ceras::onnx
