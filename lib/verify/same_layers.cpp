#include "verify/same_layers.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "rewrite/driver.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// A file may hold a weight as a Constant node.
Tensor storedTensorOf(const Value& value) {
  if (GraphValue::of(&value)->kind == GraphValue::Kind::Weight) return value.constant();
  const Node* node = value.producer();
  const Attribute* attribute =
      node && GraphNode::of(*node).isStandard("Constant") ? node->attrs().find("value") : nullptr;
  const Tensor* tensor = attribute ? std::get_if<Tensor>(&attribute->value) : nullptr;
  return tensor ? *tensor : Tensor();
}

bool sameAttribute(const Attribute& a, const Attribute& b) {
  const auto same = [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  if (a.value.index() != b.value.index() || a.extra != b.extra) return false;
  if (const auto* x = std::get_if<float>(&a.value)) return same(*x, std::get<float>(b.value));
  if (const auto* x = std::get_if<std::vector<float>>(&a.value)) {
    const auto& y = std::get<std::vector<float>>(b.value);
    return std::equal(x->begin(), x->end(), y.begin(), y.end(), same);
  }
  return a.value == b.value;
}

/// The first attribute of `a` that `b` contradicts, or lacks although it is no default.
const Attribute* firstUnmatched(const Attrs& a, const Attrs& b) {
  for (const Attribute& attribute : a) {
    const Attribute* twin = b.find(attribute.name);
    if (twin ? !sameAttribute(attribute, *twin) : !attribute.implied) return &attribute;
  }
  return nullptr;
}

size_t placeAmongResults(const Value* value) {
  const auto results = value->producer()->outputs();
  return std::find(results.begin(), results.end(), value) - results.begin();
}

/// Walks back from the outputs of both models in step.
class LayerComparison {
 public:
  explicit LayerComparison(const Model& want) : want_(want) {}

  void compare(const Graph& want, const Graph& got) {
    pairGraphs(want, got);
    while (!pending_.empty()) {
      const auto [a, b] = pending_.back();
      pending_.pop_back();
      compareValues(uncaptured(a), uncaptured(b));
    }
  }

 private:
  const Value* uncaptured(const Value* value) const {
    for (auto outer = outer_.find(value); outer != outer_.end(); outer = outer_.find(value))
      value = outer->second;
    return value;
  }

  void pairGraphs(const Graph& want, const Graph& got) {
    if (want.inputs().size() != got.inputs().size() ||
        want.outputs().size() != got.outputs().size())
      fail<CheckFailed>("graph '{}' has other numbers of inputs or outputs", want.name);
    for (size_t i = 0; i < want.inputs().size(); ++i) {
      if (want.inputs()[i]->fallback != got.inputs()[i]->fallback)
        fail<CheckFailed>("the default of input '{}' differs", want.inputs()[i]->name());
      seen_.emplace(want.inputs()[i], got.inputs()[i]);
    }
    for (size_t i = 0; i < want.outputs().size(); ++i)
      pending_.emplace_back(want.outputs()[i], got.outputs()[i]);
  }

  void compareValues(const Value* want, const Value* got) {
    if (!seen_.emplace(want, got).second) return;
    if (const Tensor stored = storedTensorOf(*want)) {
      if (stored != storedTensorOf(*got)) fail<CheckFailed>("weight '{}' differs", want->name());
    } else if (want->producer() && got->producer() &&
               placeAmongResults(want) == placeAmongResults(got)) {
      compareNodes(GraphNode::of(*want->producer()), GraphNode::of(*got->producer()));
    } else {
      fail<CheckFailed>("'{}' is read in place of '{}'", got->name(), want->name());
    }
  }

  void compareNodes(const GraphNode& want, const GraphNode& got) {
    if (!seen_.emplace(&want, &got).second) return;
    const auto expect = [&](bool same, std::string_view what) {
      if (!same) fail<CheckFailed>("{} differs in its {}", want.describe(), what);
    };
    expect(
        want.type() == got.type() && want.domain() == got.domain() && want.overload == got.overload,
        "type");
    expect(want.outputs().size() == got.outputs().size(), "number of outputs");
    for (const Attribute* odd :
         {firstUnmatched(want.attrs(), got.attrs()), firstUnmatched(got.attrs(), want.attrs())}) {
      if (odd) expect(false, fmt::format("attribute '{}'", odd->name));
    }
    for (size_t i = 0; i < std::max(want.inputs().size(), got.inputs().size()); ++i) {
      expect(!want.input(i) == !got.input(i), "inputs");
      if (want.input(i)) pending_.emplace_back(want.input(i), got.input(i));
    }
    expect(want.subgraphs.size() == got.subgraphs.size(), "subgraphs");
    for (size_t i = 0; i < want.subgraphs.size(); ++i) {
      expect(want.subgraphs[i].attribute == got.subgraphs[i].attribute, "subgraphs");
      pairGraphs(enter(want, want.subgraphs[i]), enter(got, got.subgraphs[i]));
    }
    if (!want.body || want_.callee(want)) return;  // A function is compared once, not at each call.
    expect(got.body != nullptr, "body");
    pairGraphs(*want.body, *got.body);
  }

  const Graph& enter(const GraphNode& node, const Subgraph& subgraph) {
    const auto captured = node.captured(subgraph);
    for (size_t i = 0; i < captured.size(); ++i)
      outer_[subgraph.graph->captures()[i]] = captured[i];
    return *subgraph.graph;
  }

  const Model& want_;
  std::vector<std::pair<const Value*, const Value*>> pending_;
  /// Pairs of values, and of nodes.
  std::set<std::pair<const void*, const void*>> seen_;
  std::unordered_map<const Value*, const Value*> outer_;
};

}  // namespace

void expectSameLayers(const Model& want, const Model& got) {
  LayerComparison comparison(want);
  comparison.compare(want.graph, got.graph);
  if (want.functions.size() != got.functions.size())
    fail<CheckFailed>("it has another number of functions");
  for (size_t i = 0; i < want.functions.size(); ++i) {
    const Function& a = *want.functions[i];
    const Function& b = *got.functions[i];
    if (a.name != b.name || a.domain != b.domain || firstUnmatched(a.defaults, b.defaults))
      fail<CheckFailed>("function '{}' differs", a.name);
    comparison.compare(a.body, b.body);
  }
}

}  // namespace ceras
