#include "ops/infer.hpp"

#include <algorithm>
#include <cmath>

#include "ops/common.hpp"
#include "ops/integer.hpp"

namespace ceras {
namespace {

/// Results up to this many elements are computed during inference, since shapes depend on them.
constexpr int64_t kSmallTensor = 256;

const OperandSpec& specOf(const OpDef& op, size_t index) {
  return op.operands[std::min(index, op.operands.size() - 1)];
}

void checkElements(const OpDef& op, const OpCall& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const TensorType& type = call.type(i);
    if (!call.has(i) || type.dtype == DType::Unknown) continue;
    const OperandSpec& spec = specOf(op, i);
    if (spec.element == OperandSpec::Same && contradicts({type.dtype}, {call.type(0).dtype}))
      fail("input {} is {}, but the first is {}", i + 1, type.str(), call.type(0).str());
    if (spec.element == OperandSpec::Index && type.dtype != DType::Int64 &&
        type.dtype != DType::Int32)
      fail("'{}' must have the dtype int64, but is {}", spec.name, type.str());
    if (spec.element == OperandSpec::Scalar && type.isStatic() && product(type.dims()) != 1)
      fail("'{}' must be one number, but is {}", spec.name, type.str());
  }
}

bool isSmall(const TensorType& type) {
  return type.isStatic() && product(type.dims()) <= kSmallTensor;
}

/// Carries symbolic elements through an operator that only moves elements, by running its kernel
/// on their indices in a table.
void moveContents(const OpDef& op, OpCall call, Types& results) {
  const auto symbolic = [](const Operand& operand) { return operand.type.contents.has_value(); };
  const auto isVector = [](const TensorType& type) { return isSmall(type) && type.rank() <= 1; };
  if (!op.has(OpDef::Moves) || !isInteger(results[0].dtype) ||
      std::none_of(call.operands.begin(), call.operands.end(), symbolic) ||
      !std::all_of(results.begin(), results.end(), isVector))
    return;
  std::vector<Dim> table;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    Operand& operand = call.operands[i];
    if (i > 0 && specOf(op, i).element != OperandSpec::Same) {
      if (operand.present && !operand.value) return;
      continue;
    }
    const auto elements = ops::symbolicInts(call, i);
    if (!elements) return;
    operand.value =
        Tensor::of(operand.type.dims(), ops::offsets(std::ssize(*elements), 1, std::ssize(table)));
    operand.type = operand.value.type();
    table.insert(table.end(), elements->begin(), elements->end());
  }
  const Tensors indices = runCall(op, call);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i].contents.emplace();
    for (const int64_t index : indices[i].values<int64_t>())
      results[i].contents->push_back(table[index]);
  }
}

Tensors smallConstants(const OpDef& op, OpCall call, const Types& results) {
  const auto handy = [&](const Operand& operand) {
    return !operand.present || (operand.value && (op.has(OpDef::View) || isSmall(operand.type)));
  };
  if (!isFoldable(op, results) || !std::all_of(call.operands.begin(), call.operands.end(), handy) ||
      !(op.has(OpDef::View) || std::all_of(results.begin(), results.end(), isSmall)))
    return Tensors(results.size());
  call.portable = true;
  return runCall(op, call);
}

/// Runtimes differ in what a NaN does to a comparison, and in whether they take the largest finite
/// number for "no bound", so arithmetic on such values is not folded.
void expectAgreedValues(const OpDef& op, const Tensor& x) {
  if (op.has(OpDef::Moves) || op.operands.empty() || !isFloat(x.dtype())) return;
  const bool takesInfinity = (op.has(OpDef::Elementwise) && op.name != "Clip") ||
                             op.operands[0].element == OperandSpec::Index;
  const Tensor wide = x.as(x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const auto disputed = [&](auto v) { return takesInfinity ? std::isnan(v) : !std::isfinite(v); };
  if (wide.dtype() == DType::Float64
          ? std::any_of(wide.data<double>(), wide.data<double>() + x.size(), disputed)
          : std::any_of(wide.data<float>(), wide.data<float>() + x.size(), disputed))
    fail<Unsupported>("runtimes disagree on numbers that are not finite");
}

bool widensMuch(const Node& node, const TensorType& result) {
  constexpr int64_t kBytesOfANode = 64;
  if (!ops::has(&node, OpDef::Converts) || !result.isStatic()) return false;
  const int64_t count = product(result.dims());
  // Small integer tensors may be shapes.
  return (isFloat(result.dtype) || count > kSmallTensor) && isComputable(node.input(0)) &&
         byteSize(result.dtype, count) - byteSize(node.input(0)->type().dtype, count) >
             kBytesOfANode;
}

struct Facts {
  Types types;
  Tensors constants;
};

Facts inferBound(GraphNode& node) {
  const OpDef& op = *node.op();
  const OpCall call = callOf(node);
  if (op.complete) op.complete(call, node.mutableAttrs());
  Facts facts{inferCall(op, call)};
  try {
    moveContents(op, call, facts.types);
    if (!widensMuch(node, facts.types[0])) facts.constants = smallConstants(op, call, facts.types);
  } catch (const Error&) {  // Such as a division by zero: left for the runtime to report.
    facts.constants.clear();
  }
  return facts;
}

/// What a file says about a value. Symbols are made anew, since a name proves nothing.
TensorType trusted(const Declaration* declared, bool withSizes) {
  if (!declared) return {};
  TensorType type = declared->type;
  for (int64_t i = 0; i < type.rank(); ++i) {
    if (!withSizes || !type.dim(i).known()) (*type.shape)[i] = Dim();
  }
  return type;
}

/// Declared sizes are often those of one run: of a loop's first iteration, or from before someone
/// edited the model's inputs. So they count only where the operands are static and as declared.
bool declaredSizesHold(const Graph& graph, const Node& node) {
  return graph.isRoot &&
         std::all_of(node.inputs().begin(), node.inputs().end(), [](const Value* input) {
           const Declaration* declared = input ? GraphValue::of(input)->declared.get() : nullptr;
           return !input || (input->type().isStatic() &&
                             !(declared && contradicts(declared->type, input->type())));
         });
}

/// What holds for a value that is either `a` or `b`.
TensorType either(const TensorType& a, const TensorType& b) {
  TensorType type{a.dtype == DType::Unknown ? b.dtype : a.dtype};
  if (!a.shape || a.rank() != b.rank()) return type;
  type.shape = a.shape;
  for (int64_t i = 0; i < a.rank(); ++i) {
    if (!a.dim(i).sameAs(b.dim(i))) (*type.shape)[i] = Dim();
  }
  return type;
}

void inferNodes(Graph& graph) {
  graph.impossible = false;
  for (GraphNode& node : graph.nodes()) {
    if (!node.erased()) inferNode(graph, node);
  }
}

Facts inferUnbound(const Graph& graph, GraphNode& node) {
  for (const Subgraph& subgraph : node.subgraphs) {
    const auto outer = node.captured(subgraph);
    for (size_t i = 0; i < outer.size(); ++i)
      subgraph.graph->captures()[i]->setType(outer[i]->type(), outer[i]->constant());
    inferTypes(*subgraph.graph);
  }
  if (node.body) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (const Value* input = node.input(i))
        node.body->inputs()[i]->setType(input->type(), input->constant());
    }
    inferNodes(*node.body);
  }
  const Subgraph* then = node.isStandard("If") ? node.subgraph("then_branch") : nullptr;
  const Subgraph* otherwise = then ? node.subgraph("else_branch") : nullptr;
  Facts facts;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    TensorType type;
    if (node.body) {
      type = node.body->outputs()[i]->type();
    } else if (otherwise) {
      const auto a = then->graph->outputs();
      const auto b = otherwise->graph->outputs();
      if (a.size() != node.outputs().size() || b.size() != a.size())
        fail("each branch must have {}", counted(node.outputs().size(), "output"));
      type = either(a[i]->type(), b[i]->type());
    }
    const TensorType declared =
        trusted(declarationOf(graph, *node.result(i)), declaredSizesHold(graph, node));
    if (type.dtype == DType::Unknown) type.dtype = declared.dtype;
    // The shapes declared for control flow are often those of the one run that was traced.
    if (!type.shape && node.subgraphs.empty()) type.shape = declared.shape;
    facts.types.push_back(std::move(type));
  }
  return facts;
}

/// Gives each unknown dimension a symbol, so that its copies can be told equal.
void nameUnknownDims(TensorType& type, const TensorType& before) {
  for (int64_t i = 0; i < type.rank(); ++i) {
    Dim& dim = (*type.shape)[i];
    if (dim.known() || dim.isSymbol()) continue;
    dim = before.rank() == type.rank() && before.dim(i).isSymbol() ? before.dim(i) : Dim::symbol();
  }
}

int64_t bytesOf(const Value& value) {
  return byteSize(value.type().dtype, product(value.type().dims()));
}

int countFoldSteps(const Node& node, const Value& result) {
  constexpr int kMostSteps = 32;
  const auto computable = [](const Value* input) { return !input || isComputable(input); };
  if (!node.op() || result.constant() ||
      !std::all_of(node.inputs().begin(), node.inputs().end(), computable) ||
      !result.type().isStatic() || !isFoldable(*node.op(), {result.type()}) || unpacks(node))
    return 0;
  int steps = 1;
  int64_t added = bytesOf(result);
  for (const Value* input : node.inputs()) {
    if (!input || steps > kMostSteps) continue;
    steps += GraphValue::of(input)->foldSteps;
    added -= bytesOf(*input);
  }
  return steps <= kMostSteps && added <= kFoldBudget ? steps : 0;
}

void record(GraphValue& value, TensorType type, Tensor constant) {
  const TensorType elements{DType::Int64, type.contents};
  if (!constant && elements.isStatic())
    constant = Tensor::of(type.dims(), elements.dims()).as(type.dtype);
  if (constant) type.contents.reset();
  nameUnknownDims(type, value.type());
  value.setType(std::move(type), std::move(constant));
}

}  // namespace

OpCall callOf(const Node& node) {
  OpCall call{node.attrs(), {}, node.outputs().size()};
  call.operands.reserve(node.inputs().size());
  for (const Value* input : node.inputs()) {
    if (!input) {
      call.operands.emplace_back();
    } else if (specOf(*node.op(), call.operands.size()).element == OperandSpec::TypeOnly &&
               isNumeric(input->type().dtype)) {
      const Tensor standIn = Tensor::scalar(input->type().dtype, 0);
      call.operands.push_back({true, standIn.type(), standIn});
    } else {
      call.operands.push_back({true, input->type(), input->constant()});
    }
  }
  return call;
}

Types inferCall(const OpDef& op, const OpCall& call) {
  checkElements(op, call);
  Types types = op.infer(call);
  types.resize(call.outputCount);
  for (const TensorType& type : types) {
    if (type.shape) checkShape(*type.shape);
  }
  return types;
}

Tensors runCall(const OpDef& op, const OpCall& call) {
  if (!op.run) fail<Unsupported>("it has no kernel");
  const Types types = inferCall(op, call);
  Tensors results(types.size());
  // Kernels need not think about empty results.
  const auto empty = [](const TensorType& type) {
    return type.isStatic() && product(type.dims()) == 0;
  };
  if (std::all_of(types.begin(), types.end(), empty)) {
    for (size_t i = 0; i < types.size(); ++i)
      results[i] = Tensor::allocate(types[i].dtype, types[i].dims());
    return results;
  }
  for (const Operand& operand : call.operands) {
    if (call.portable) expectAgreedValues(op, operand.value);
  }
  results = op.run(call, types);
  results.resize(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (call.portable) expectAgreedValues(op, results[i]);
    if (results[i] && contradicts(results[i].type(), types[i]))
      fail("its kernel gives {}, but its shape rule {}", results[i].type().str(), types[i].str());
  }
  return results;
}

bool isFoldable(const OpDef& op, const Types& results) {
  const bool varies = op.has(OpDef::Transcendental) && results[0].dtype == DType::Float64;
  return op.run && !op.has(OpDef::Pinned) && !varies;
}

bool unpacks(const Node& node) { return node.op() && widensMuch(node, node.output()->type()); }

void inferNode(Graph& graph, GraphNode& node) {
  Facts facts;
  try {
    facts = node.op() ? inferBound(node) : inferUnbound(graph, node);
  } catch (const Error& error) {
    if (graph.isRoot) fail("{}: {}", node.describe(), error.what());
    graph.impossible = true;
  }
  facts.types.resize(node.outputs().size());
  facts.constants.resize(node.outputs().size());
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    record(*node.result(i), std::move(facts.types[i]), std::move(facts.constants[i]));
    node.result(i)->foldSteps = countFoldSteps(node, *node.output(i));
  }
  node.stale = false;
}

const Declaration* declarationOf(const Graph& graph, const GraphValue& value) {
  if (value.declared || !value.isGraphOutput()) return value.declared.get();
  return graph.outputDeclarations[value.uses().front().index].get();
}

TensorType typeAsRead(const Value& value) {
  TensorType type = value.type();
  for (size_t i = 0; i < value.uses().size() && !type.dim(1).known(); ++i) {
    const auto [reader, index] = value.uses()[i];
    if (!reader || index != 0 || !reader->op() || !reader->input(1) ||
        !reader->input(1)->type().isStatic())
      continue;
    const TensorType& weight = reader->input(1)->type();
    const auto form = ops::isIntegerLayer(*reader) ? std::nullopt : ops::linearFormOf(*reader);
    if (!form || form->inputIsTransposed) continue;
    // A Dense takes any rank, so another sign has to show that its input is a matrix.
    if (form->kind == LinearForm::Dense && reader->output()->type().rank() != 2) continue;
    const Dim channels = form->kind == LinearForm::ConvTranspose || !form->weightIsByOutput
                             ? weight.dim(0)
                             : ops::dimProduct(Shape{weight.dim(1), form->groups});
    if (!channels.known() || weight.rank() < 2 || (type.shape && type.rank() != weight.rank()))
      continue;
    type = {weight.dtype, type.shape.value_or(Shape(weight.rank()))};
    (*type.shape)[1] = channels;
  }
  return type;
}

void inferTypes(Graph& graph) {
  for (GraphValue* input : graph.inputs()) {
    TensorType type = trusted(input->declared.get(), graph.isRoot);
    for (int64_t i = 0; graph.isRoot && i < type.rank(); ++i) {
      const std::string_view name = input->declared->type.dim(i).name();
      if (!type.dim(i).known()) (*type.shape)[i] = Dim::symbol(std::string(name));
    }
    record(*input, std::move(type), {});
  }
  inferNodes(graph);
}

Graph withBatchOfOne(const Graph& graph) {
  Graph single = graph.clone();
  bool dynamic = false;
  for (GraphValue* input : single.inputs()) {
    Declaration declared{input->type()};
    if (declared.type.rank() < 1 || declared.type.dim(0).known()) continue;
    declared.type.shape->front() = 1;
    input->declared = std::make_shared<const Declaration>(declared);
    dynamic = true;
  }
  try {
    if (dynamic) inferTypes(single);
  } catch (const Error&) {
    return graph.clone();  // It does not take a batch of 1.
  }
  return single;
}

std::optional<double> macsOf(const GraphNode& node) {
  double macs = 0;
  if (node.body) {
    for (const GraphNode& inner : node.body->nodes()) {
      const auto part = macsOf(inner);
      if (!part) return std::nullopt;
      macs += *part;
    }
  }
  if (!node.op() || !node.op()->macsPerElement) return macs;
  const auto isStatic = [](const Value* value) { return !value || value->type().isStatic(); };
  if (!isStatic(node.output()) ||
      !std::all_of(node.inputs().begin(), node.inputs().end(), isStatic))
    return std::nullopt;
  const TensorType& result = node.output()->type();
  return node.op()->macsPerElement(callOf(node), {result}) *
         static_cast<double>(product(result.dims()));
}

}  // namespace ceras
