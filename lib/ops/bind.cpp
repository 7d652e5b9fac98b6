#include "ops/bind.hpp"

#include <algorithm>
#include <array>

#include "ir/unlinked.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/opsets.hpp"

namespace ceras {
namespace {

const std::string& attributeName(const OperandSpec& spec) {
  return spec.attribute.empty() ? spec.name : spec.attribute;
}

/// An attribute value of the type that the operand has as an attribute.
AttrValue attributeKind(const OperandSpec& spec) {
  if (spec.element == OperandSpec::Index) return Ints();
  if (spec.element == OperandSpec::Floats) return std::vector<float>();
  return float{};
}

Tensor operandFrom(const AttrValue& value) {
  if (const auto* list = std::get_if<Ints>(&value)) return Tensor::ofInts(*list);
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return Tensor::of({std::ssize(*list)}, *list);
  return Tensor::of<float>({}, {std::get<float>(value)});
}

AttrValue attributeFrom(const OperandSpec& spec, const Tensor& operand) {
  if (spec.element == OperandSpec::Index) return operand.values<int64_t>();
  if (spec.element == OperandSpec::Floats) return operand.values<float>();
  return operand.values<float>().at(0);
}

Attrs withDefaults(const OpDef& op, Attrs attrs) {
  for (const AttrSpec& spec : op.attrs) {
    if (spec.presence == AttrSpec::Default) attrs.imply(spec.name, spec.value);
  }
  return attrs;
}

std::string_view kindOf(const AttrValue& value) {
  constexpr std::array<std::string_view, std::variant_size_v<AttrValue>> kKinds{
      "an integer",       "a float",           "a string", "a list of integers",
      "a list of floats", "a list of strings", "a tensor", "of another kind"};
  return kKinds[value.index()];
}

/// Names an attribute that the operator has, but with another type; else empty.
std::string wrongType(const OpDef& op, const GraphNode& node) {
  const auto complaint = [](const AttrSpec& spec, std::string_view kind) {
    return fmt::format("attribute '{}' must be {}, but is {}", spec.name, kindOf(spec.value), kind);
  };
  for (const Attribute& attribute : node.attrs()) {
    const auto spec = findAttribute(op, attribute.name);
    if (spec && spec->value.index() != attribute.value.index())
      return complaint(*spec, kindOf(attribute.value));
  }
  for (const Subgraph& subgraph : node.subgraphs) {
    if (const auto spec = findAttribute(op, subgraph.attribute)) return complaint(*spec, "a graph");
  }
  return {};
}

/// Without the omitted ones at the end, unless their number has a meaning, as for Split.
size_t resultCount(const OpDef& op, const GraphNode& node) {
  size_t count = node.outputs().size();
  while (count > 1 && op.maxOutputs != SIZE_MAX && node.output(count - 1)->name().empty() &&
         node.output(count - 1)->uses().empty())
    --count;
  return count;
}

/// Why the definition does not describe this node, which may still be valid ONNX; else empty.
std::string mismatch(const OpDef& op, const GraphNode& node, int64_t opset) {
  if (std::string wrong = wrongType(op, node); !wrong.empty()) return wrong;
  if (!node.subgraphs.empty()) return "it takes no graph as an attribute";
  if (node.outputs().empty() || resultCount(op, node) > op.maxOutputs)
    return fmt::format("it cannot have {}", counted(node.outputs().size(), "output"));
  for (const Attribute& attribute : node.attrs()) {
    const auto spec = findAttribute(op, attribute.name);
    if (!spec) return fmt::format("it has no attribute '{}'", attribute.name);
    const bool fused = spec->since == ops::kCerasOnly && node.op();
    if (spec->since > opset && !attribute.implied && !fused) {
      return fmt::format("attribute '{}' needs opset {}, and the model has {}", attribute.name,
                         spec->since, opset);
    }
  }
  if (op.accepts && !op.accepts(withDefaults(op, node.attrs())))
    return "these attribute values are not supported; a \"domain\" passes the layer through";
  return {};
}

void checkArity(const OpDef& op, const GraphNode& node) {
  const bool variadic = !op.operands.empty() && op.operands.back().arity == OperandSpec::Variadic;
  if (!variadic && node.inputs().size() > op.operands.size()) {
    fail("it has {}, but takes at most {}", counted(node.inputs().size(), "input"),
         op.operands.size());
  }
  for (size_t i = 0; i < std::max(op.operands.size(), node.inputs().size()); ++i) {
    const OperandSpec& spec = op.operands[std::min(i, op.operands.size() - 1)];
    if (spec.arity != OperandSpec::Optional && !node.input(i))
      fail("input {} ({}) is missing", i + 1, spec.name);
  }
  for (const AttrSpec& spec : op.attrs) {
    if (spec.presence == AttrSpec::Required && !node.attrs().has(spec.name))
      fail("attribute '{}' is missing", spec.name);
  }
}

/// Replaces references to a call's attributes by their values. One with no value is omitted.
void fillInAttributes(Graph& body, const Attrs& given, const Attrs& defaults) {
  forEachGraph(body, [&](Graph& graph) {
    for (GraphNode& node : graph.nodes()) {
      for (const Attribute& attribute : Attrs(node.attrs())) {
        const auto* opaque = std::get_if<OpaqueAttribute>(&attribute.value);
        if (!opaque || opaque->reference.empty()) continue;
        const Attribute* source = given.find(opaque->reference);
        if (!source) source = defaults.find(opaque->reference);
        node.mutableAttrs().erase(attribute.name);
        if (source) node.mutableAttrs().set({attribute.name, source->value, false, source->extra});
      }
    }
  });
}

/// The numbers that a custom operator takes are floats.
void adaptAttributes(Attrs& attrs) {
  for (const Attribute& attribute : Attrs(attrs)) {
    if (const auto* number = std::get_if<int64_t>(&attribute.value))
      attrs.set(attribute.name, static_cast<float>(*number));
    if (const auto* list = std::get_if<Ints>(&attribute.value))
      attrs.set(attribute.name, Tensor::ofInts(*list).values<float>());
  }
}

class Binder {
 public:
  Binder(const Model& model, Strictness strictness) : model_(model), strictness_(strictness) {}

  /// `opset` is that of the model, or of the function that `graph` is in.
  void bind(Graph& graph, int64_t opset, int depth) {
    if (depth > kMaxNesting) fail("subgraphs and calls nest more than {} deep", kMaxNesting);
    for (GraphNode& node : graph.nodes())
      withContext([&] { return node.describe(); }, [&] { bindNode(graph, node, opset, depth); });
  }

 private:
  static constexpr size_t kMostInstantiatedNodes = 200'000;

  void bindNode(Graph& graph, GraphNode& node, int64_t opset, int depth) {
    for (const Subgraph& subgraph : node.subgraphs) bind(*subgraph.graph, opset, depth + 1);
    if (node.body) {
      if (node.inputs().size() != node.body->inputs().size() ||
          node.outputs().size() != node.body->outputs().size())
        fail("its body has other numbers of inputs or outputs");
      return bind(*node.body, opset, depth + 1);
    }
    if (!node.op()) {
      if (const Function* function = model_.callee(node))
        return instantiate(*function, node, depth);
      const OpDef* op = model_.ops->find(node.domain(), node.type(), opset);
      if (const CustomOperator* custom =
              node.domain().empty() ? nullptr : findCustom(model_.operators, node.type())) {
        op = &custom->op;
        adaptAttributes(node.mutableAttrs());
      } else if (!op ||
                 (!mismatch(*op, node, opset).empty() &&
                  (strictness_ == Strictness::PassThrough || wrongType(*op, node).empty()))) {
        return;
      }
      node.bind(*op);
    }
    Graph::keepResults(node, resultCount(*node.op(), node));
    normalizeNode(graph, node, opset);
  }

  /// Whether a layer of `function` would mean the same among the model's own.
  bool transfers(const Function& function, const GraphNode& node) const {
    const int64_t own = versionOf(function.opsets, node.domain());
    const int64_t outer = versionOf(model_.opsets, node.domain());
    if (own == 0 || own == outer || model_.callee(node)) return true;
    if (!node.domain().empty()) return false;
    if (!node.op()) return node.isStandard("If") || sameVersion(node.type(), own, outer);
    return node.op() == model_.ops->find("", node.type(), outer) &&
           mismatch(*node.op(), node, outer).empty();
  }

  void instantiate(const Function& function, GraphNode& call, int depth) {
    if (!call.subgraphs.empty()) return;  // A graph cannot be filled in as an attribute.
    if (call.inputs().size() > function.body.inputs().size() ||
        call.outputs().size() > function.body.outputs().size())
      fail("it has more inputs or outputs than its function");
    forEachGraph(function.body,
                 [&](const Graph& graph) { instantiated_ += graph.nodes().size() + 1; });
    if (instantiated_ > kMostInstantiatedNodes)
      fail("the model's functions expand to more than {} nodes", kMostInstantiatedNodes);

    auto body = std::make_unique<Graph>(function.body.clone());
    for (size_t i = 0; i < body->inputs().size(); ++i) {
      if (call.input(i)) continue;
      for (const Use& use : body->inputs()[i]->uses()) {
        if (!use.node || use.index >= use.node->inputs().size()) return;  // Not an operand.
      }
      body->replaceUses(body->inputs()[i], nullptr);
    }
    fillInAttributes(*body, call.attrs(), function.defaults);
    const int64_t own = versionOf(function.opsets, "");
    bind(*body, own > 0 ? own : model_.opset(), depth + 1);
    forEachGraph(*body, [&](const Graph& graph) {
      for (const GraphNode& node : graph.nodes()) body->foreign |= !transfers(function, node);
    });
    call.body = std::move(body);
  }

  const Model& model_;
  Strictness strictness_;
  size_t instantiated_ = 0;
};

}  // namespace

std::string layerType(const Node& node) {
  const Attrs& attrs = node.attrs();
  if (node.is("Conv") && node.output()->type().rank() == 4) return "Conv2D";
  const bool dense = node.is("Gemm") && attrs.real("alpha") == 1 && attrs.real("beta") == 1 &&
                     attrs.integer("transA") == 0 && attrs.integer("transB") == 1;
  return dense ? "Dense" : node.type();
}

std::optional<AttrSpec> findAttribute(const OpDef& op, std::string_view name) {
  for (const AttrSpec& spec : op.attrs) {
    if (spec.name == name) return spec;
  }
  const auto index = operandForAttribute(op, name);
  if (!index) return std::nullopt;
  return ops::optionalAttr(std::string(name), attributeKind(op.operands[*index]));
}

std::optional<size_t> operandForAttribute(const OpDef& op, std::string_view name) {
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (op.operands[i].attributeBefore > 0 && attributeName(op.operands[i]) == name) return i;
  }
  return std::nullopt;
}

void failUnknownAttribute(const OpDef& op, std::string_view name) {
  std::vector<std::string> names;
  names.reserve(op.attrs.size());
  for (const AttrSpec& spec : op.attrs) names.push_back(spec.name);
  for (const OperandSpec& spec : op.operands) {
    if (spec.attributeBefore > 0) names.push_back(attributeName(spec));
  }
  fail("unknown attribute '{}'{}", name, suggestion(name, names));
}

void normalizeNode(Graph& graph, GraphNode& node, int64_t opset) {
  const OpDef& op = *node.op();
  if (const std::string problem = mismatch(op, node, opset); !problem.empty()) fail("{}", problem);
  Attrs& attrs = node.mutableAttrs();
  Values operands(node.inputs().begin(), node.inputs().end());
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const OperandSpec& spec = op.operands[i];
    const Attribute* attribute =
        spec.attributeBefore > 0 ? attrs.find(attributeName(spec)) : nullptr;
    if (!attribute) continue;
    if (node.input(i)) fail("'{}' is given both as an attribute and as an input", attribute->name);
    operands.resize(std::max(operands.size(), i + 1));
    operands[i] = graph.addWeight(node.name() + "." + spec.name, operandFrom(attribute->value));
    attrs.erase(attributeName(spec));
  }
  Graph::connect(node, operands);
  attrs = withDefaults(op, std::move(attrs));
  checkArity(op, node);
}

void defineNode(Graph& graph, GraphNode& node, const OpDef& op, Attrs attrs, Values operands,
                int64_t opset) {
  node.bind(op);
  node.mutableAttrs() = std::move(attrs);
  Graph::connect(node, std::move(operands));
  normalizeNode(graph, node, opset);
}

void spellOperands(Graph& graph, int64_t opset) {
  for (GraphNode& node : graph.nodes()) {
    if (!node.op()) continue;
    const std::vector<OperandSpec>& specs = node.op()->operands;
    for (size_t i = std::min(specs.size(), node.inputs().size()); i-- > 0;) {
      const Value* operand = node.input(i);
      if (!operand || specs[i].attributeBefore <= opset) continue;
      if (!operand->constant())
        fail("{}: in opset {}, '{}' must be a constant", node.describe(), opset, specs[i].name);
      node.mutableAttrs().set(attributeName(specs[i]),
                              attributeFrom(specs[i], operand->constant()));
      Graph::setOperand(node, i, nullptr);
      graph.releaseIfUnused(operand);
    }
  }
}

void assumeKnownOpset(Model& model) {
  if (model.opset() <= kLastOpset) return;
  const auto lower = [](Opsets& opsets) {
    for (auto& [domain, version] : opsets) {
      if (domain.empty()) version = std::min<int64_t>(version, kLastOpset);
    }
  };
  lower(model.opsets);
  for (auto& function : model.functions) {
    Function copy{function->name,     function->domain, function->overload,    function->parameters,
                  function->defaults, function->opsets, function->body.clone()};
    lower(copy.opsets);
    function = std::make_shared<const Function>(std::move(copy));
  }
  forEachGraph(model.graph, [&](Graph& graph) {
    for (GraphNode& node : graph.nodes()) {
      if (model.callee(node)) node.body.reset();
    }
  });
  prepareModel(model);
}

void prepareModel(Model& model, Strictness strictness) {
  model.graph.isRoot = true;
  for (const auto& function : model.functions) {  // Its layers may become the model's.
    for (const auto& import : function->opsets) {
      if (versionOf(model.opsets, import.first) == 0) model.opsets.push_back(import);
    }
  }
  Binder(model, strictness).bind(model.graph, model.opset(), 0);
  makeNamesUnique(model.graph);
  inferTypes(model.graph);
}

}  // namespace ceras
