#include "rules/interpreter.hpp"

#include <algorithm>
#include <cmath>

#include <sys/mman.h>

#include "eval/evaluator.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "rewrite/commit.hpp"

namespace ceras::rules {
namespace {

Datum truth(bool value) { return Datum::ofNumber(value ? 1 : 0); }

bool isTrue(const Datum& datum) {
  return datum.kind == Datum::Tensor || (datum.kind != Datum::Absent && datum.real() != 0);
}

const Value& tensorIn(const Datum& datum) {
  if (datum.kind == Datum::Absent) fail<Unsupported>("this operand is absent");
  if (datum.kind != Datum::Tensor) fail("expected a tensor, but this is {}", datum.str());
  return *datum.value;
}

const std::vector<Datum>& listIn(const Datum& datum) {
  if (datum.kind != Datum::List) fail("expected a list, but this is {}", datum.str());
  return datum.items;
}

/// Nested lists become a tensor of that shape.
void flattenInto(const Datum& datum, size_t depth, Ints& shape, std::vector<double>& elements) {
  if (datum.kind != Datum::List) return elements.push_back(datum.real());
  if (shape.size() == depth) shape.push_back(std::ssize(datum.items));
  for (const Datum& item : datum.items) flattenInto(item, depth + 1, shape, elements);
}

}  // namespace

Tensor blankWeight(const TensorType& type) {
  constexpr int64_t kLeast = 64;  // Smaller ones may be shapes or bounds.
  if (!isFloat(type.dtype) || !type.isStatic() || product(type.dims()) < kLeast) return {};
  const auto bytes = static_cast<size_t>(byteSize(type.dtype, product(type.dims())));
  const std::shared_ptr<void> zeros(
      ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      [bytes](void* start) { ::munmap(start, bytes); });
  if (zeros.get() == MAP_FAILED) throw std::bad_alloc();
  return {type.dtype, type.dims(), {static_cast<const std::byte*>(zeros.get()), bytes}, zeros};
}

Datum Interpreter::evaluate(const Expr& expr) {
  try {
    Datum result = compute(expr);
    if (!expr.label.empty()) scope_[expr.label] = result;
    return result;
  } catch (const SourceError&) {
    throw;
  } catch (const Unsupported&) {
    throw;  // Not the rule's fault.
  } catch (const Error& error) {
    expr.failHere(error.what());
  }
}

Datum Interpreter::compute(const Expr& expr) {
  switch (expr.kind) {
    case Expr::Number: return Datum::ofNumber(expr.number);
    case Expr::Text: return Datum::ofText(expr.text);
    case Expr::Member: return member(expr);
    case Expr::Infix: return infix(expr);
    case Expr::Call: return call(expr);
    case Expr::List: {
      Datum list{Datum::List};
      for (const Expr& item : expr.items) list.items.push_back(evaluate(item));
      return list;
    }
    case Expr::Index: {
      const Datum list = evaluate(expr.items[0]);
      const int64_t index = evaluate(expr.items[1]).integer();
      const int64_t size = std::ssize(listIn(list));
      if (index < -size || index >= size)
        fail<Unsupported>("{} has no entry {}", list.str(), index);
      return list.items[index < 0 ? index + size : index];
    }
    default:
      if (const auto found = scope_.find(expr.text); found != scope_.end()) return found->second;
      return expr.text == "true" || expr.text == "false" ? truth(expr.text == "true") : Datum();
  }
}

Datum Interpreter::member(const Expr& expr) {
  const Datum base = evaluate(expr.items[0]);
  const Value& value = tensorIn(base);
  const std::string& name = expr.text;
  if (name == "const" || name == "is_const") return truth(isComputable(&value));
  if (name == "dtype") return Datum::ofText(nameOf(value.type().dtype));
  if (name == "size" && !(value.producer() && value.producer()->attrs().has(name))) {
    if (!value.type().isStatic()) fail<Unsupported>("the size of '{}' is not known", value.name());
    return Datum::ofNumber(static_cast<double>(elementCount(value.type().dims())));
  }
  if (name == "shape" || name == "rank") {
    if (!value.type().shape) fail<Unsupported>("the rank of '{}' is not known", value.name());
    return name == "shape" ? Datum::ofShape(*value.type().shape)
                           : Datum::ofNumber(static_cast<double>(value.type().rank()));
  }
  const Node* layer = value.producer();
  if (layer && layer->op() && findAttribute(*layer->op(), name)) return attributeOf(*layer, name);
  if (name == "value") {
    const Tensor constant = constantOf(&value);
    if (constant.size() != 1) fail<Unsupported>("'{}' is not one constant number", value.name());
    return Datum::ofNumber(constant.values<double>()[0]);
  }
  std::vector<std::string> names{"shape", "rank", "size", "dtype", "const", "value"};
  for (const Attribute& attribute : layer ? layer->attrs() : Attrs())
    names.push_back(attribute.name);
  fail("there is no property or attribute '{}'{}", name, suggestion(name, names));
}

Datum Interpreter::infix(const Expr& expr) {
  const std::string& op = expr.text;
  const Datum a = evaluate(expr.items[0]);
  if (op == "not") return truth(!isTrue(a));
  if (expr.items.size() == 1) return arithmetic("*", a, Datum::ofNumber(-1));
  if (op == "and" || op == "or") return isTrue(a) == (op == "or") ? a : evaluate(expr.items[1]);
  const Datum b = evaluate(expr.items[1]);
  if (op == "==" || op == "!=") return truth(a.equals(b) == (op == "=="));
  if (op == "in")
    return truth(std::any_of(listIn(b).begin(), listIn(b).end(),
                             [&](const Datum& d) { return a.equals(d); }));
  if (op[0] == '<') return truth(op == "<" ? a.real() < b.real() : a.real() <= b.real());
  if (op[0] == '>') return truth(op == ">" ? a.real() > b.real() : a.real() >= b.real());
  return arithmetic(op, a, b);
}

Datum Interpreter::arithmetic(const std::string& op, const Datum& a, const Datum& b) {
  if (a.kind == Datum::Tensor || b.kind == Datum::Tensor) {
    if (op == "//") fail("// takes numbers and lists; for tensors write Floor(a / b)");
    const char* type = op == "+"   ? "Add"
                       : op == "-" ? "Sub"
                       : op == "*" ? "Mul"
                       : op == "/" ? "Div"
                                   : "Mod";
    const OpDef* definition = vocabulary_.builtins->find(type, vocabulary_.opset);
    if (!definition) fail("opset {} has no {}", vocabulary_.opset, type);
    return addNode(*definition, {a, b}, op == "%" ? Attrs{{"fmod", int64_t{1}}} : Attrs());
  }
  if (a.kind == Datum::List || b.kind == Datum::List) {
    if (a.kind == b.kind && a.items.size() != b.items.size())
      fail("{} and {} differ in length", a.str(), b.str());
    Datum list{Datum::List};
    const auto entry = [](const Datum& d, size_t i) -> const Datum& {
      return d.kind == Datum::List ? d.items[i] : d;  // NOLINT(*-const-ref-from-parameter)
    };
    for (size_t i = 0; i < std::max(a.items.size(), b.items.size()); ++i)
      list.items.push_back(arithmetic(op, entry(a, i), entry(b, i)));
    return list;
  }
  const double x = a.real();
  const double y = b.real();
  if (op == "//") return Datum::ofNumber(std::floor(x / y));
  return Datum::ofNumber(op == "+"   ? x + y
                         : op == "-" ? x - y
                         : op == "*" ? x * y
                         : op == "/" ? x / y
                                     : std::fmod(x, y));
}

Datum Interpreter::call(const Expr& expr) {
  if (expr.text == "len")
    return Datum::ofNumber(static_cast<double>(listIn(evaluate(expr.items[0])).size()));
  if (expr.text == "const" || expr.text == "is_const") {
    const Datum operand = evaluate(expr.items[0]);
    return truth(operand.kind != Datum::Tensor || isComputable(operand.value));
  }
  const OpDef& op = vocabulary_.require(expr);
  std::vector<Datum> operands;
  for (const Expr& item : expr.items) {
    if (item.isOperand()) operands.push_back(evaluate(item));
    if (item.kind != Expr::Spread) continue;
    for (const Datum& operand : evaluate(item).items) operands.push_back(operand);
  }
  if (op.key() == "Concat" && operands.size() == 1 && operands[0].value) return operands[0];
  Attrs attrs;
  for (const Expr& item : expr.items) {
    const Datum source = item.kind == Expr::Spread ? evaluate(item) : Datum{Datum::List};
    if (source.kind == Datum::List) continue;
    if (!tensorIn(source).producer())
      item.failHere("this is not a layer; label one, as in c:Conv(x, w)");
    spread(*source.value->producer(), op, operands, attrs);
  }
  if (expr.text == "Dense") attrs.set("transB", int64_t{1});
  for (const Expr& item : expr.items) {
    if (item.key.empty()) continue;
    const Datum value = evaluate(item);
    attrs.erase(item.key);
    if (item.key == "pads") attrs.erase("auto_pad");
    if (const auto index = operandForAttribute(op, item.key); index && *index < operands.size())
      operands[*index] = {};
    if (value.kind != Datum::Absent)
      attrs.set(item.key, value.asAttribute(findAttribute(op, item.key)->value));
  }
  return addNode(op, operands, std::move(attrs));
}

void Interpreter::spread(const Node& from, const OpDef& op, std::vector<Datum>& operands,
                         Attrs& attrs) {
  for (const Attribute& attribute : from.attrs()) {
    if (!attribute.implied && findAttribute(op, attribute.name)) attrs.set(attribute);
  }
  for (size_t i = operands.size();
       from.op() == &op && i < std::min(from.inputs().size(), op.operands.size()); ++i)
    operands.push_back(op.operands[i].attributeBefore > 0 ? Datum::ofValue(from.input(i))
                                                          : Datum());
}

Datum Interpreter::addNode(const OpDef& op, const std::vector<Datum>& operands, Attrs attrs) {
  if (!graph_) fail("a condition cannot compute with tensors");
  // A number takes the type of the tensors beside it, and so does one such as Sqrt(2).
  DType dtype = DType::Float32;
  bool onlyNumbers = true;
  for (size_t i = operands.size(); i-- > 0;) {
    const bool typed = operands[i].value && !untyped_.contains(operands[i].value);
    onlyNumbers = onlyNumbers && !typed;
    const DType own = typed ? operands[i].value->type().dtype : DType::Unknown;
    if (isFloat(own) || (isInteger(own) && i == 0)) dtype = own;
  }
  Values inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto element = i < op.operands.size() ? op.operands[i].element : OperandSpec::Any;
    const Value* given = operands[i].value;
    if (untyped_.contains(given) && isFloat(dtype) && dtype != DType::Float32) {
      inputs.push_back(addConstant(given->constant().as(dtype), given->name()));
      continue;
    }
    inputs.push_back(localValue(operands[i], element == OperandSpec::Index    ? DType::Int64
                                             : element == OperandSpec::Floats ? DType::Float32
                                                                              : dtype));
  }
  GraphNode& node = graph_->addNode(op.name, op.name, {}, 1);
  node.result()->rename(op.name + "_output");
  defineNode(*graph_, node, op, std::move(attrs), inputs, vocabulary_.opset);
  inferNode(*graph_, node);
  own(node.output());

  const auto isConstant = [](const Value* input) { return !input || input->constant(); };
  if (!std::all_of(node.inputs().begin(), node.inputs().end(), isConstant) || op.has(OpDef::Pinned))
    return Datum::ofValue(node.output());
  constexpr int64_t kMostGrowth = int64_t{1} << 26U;
  if (!op.has(OpDef::View) &&
      product(node.output()->type().dims()) >
          kMostGrowth + (node.input(0) ? 9 * node.input(0)->constant().size() : 0))
    fail("this constant would be {}, which is too large", node.output()->type().str());
  OpCall folded = callOf(node);
  folded.portable = true;
  const Tensor blank = sketches ? blankWeight(node.output()->type()) : Tensor();
  const Value* result = addConstant(blank ? blank : runCall(op, folded)[0],
                                    node.input(0) ? node.input(0)->name() : "constant");
  if (onlyNumbers && op.has(OpDef::Elementwise) && op.name != "Cast" &&
      isFloat(result->type().dtype))
    untyped_.insert(result);
  return Datum::ofValue(result);
}

const Value* Interpreter::addConstant(Tensor tensor, const std::string& name) {
  const Value* weight = graph_->addWeight(name, std::move(tensor));
  own(weight);
  return weight;
}

const Value* Interpreter::localValue(const Datum& datum, DType dtype) {
  if (datum.kind == Datum::Absent) return nullptr;
  if (datum.kind != Datum::Tensor) {
    Ints shape;
    std::vector<double> elements;
    flattenInto(datum, 0, shape, elements);
    return addConstant(Tensor::of(shape, elements).as(dtype), "constant");
  }
  const Value*& local = local_[datum.value];
  if (!local) {
    GraphValue* capture = graph_->addCapture(datum.value->name());
    capture->setType(datum.value->type(), constantOf(datum.value));
    captured_.push_back(datum.value);
    local = capture;
  }
  return local;
}

void Interpreter::build(const std::vector<Expr>& statements) {
  graph_->isRoot = true;  // So that an impossible node is an error.
  Datum result;
  for (const Expr& statement : statements) result = evaluate(statement);
  if (result.kind != Datum::Tensor)
    statements.back().failHere("the result must be a tensor, but is " + result.str());
  graph_->setOutputs({localValue(result, DType::Unknown)});
  graph_->isRoot = false;
  std::vector<GraphNode*> nodes;
  for (GraphNode& node : graph_->nodes()) nodes.push_back(&node);
  eraseDead(*graph_, nodes);
  graph_->releaseUnusedWeights();
  graph_->compact();
}

}  // namespace ceras::rules
