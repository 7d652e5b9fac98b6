#include <algorithm>

#include "ops/bind.hpp"
#include "rules/interpreter.hpp"
#include "support/text.hpp"

namespace ceras::rules {

const OpDef* Vocabulary::find(const std::string& type) const {
  if (const CustomOperator* own = findCustom(custom, type)) return &own->op;
  return builtins->find(type == "Conv2D" ? "Conv" : type == "Dense" ? "Gemm" : type, opset);
}

const OpDef& Vocabulary::require(const Expr& call) const {
  if (const OpDef* op = find(call.text)) return *op;
  std::vector<std::string> names{"Conv2D", "Dense"};
  for (const auto& own : custom) names.push_back(own->op.name);
  for (const OpDef& op : builtins->all()) {
    if (op.name == call.text)
      call.failHere(fmt::format("{} needs an opset from {} to {}, and the model's is {}", op.name,
                                op.since, op.until, opset));
    names.push_back(op.name);
  }
  call.failHere(fmt::format("unknown operator '{}'{}", call.text, suggestion(call.text, names)));
}

void validateAttributes(const Expr& call, const OpDef& op) {
  const bool variadic = !op.operands.empty() && op.operands.back().arity == OperandSpec::Variadic;
  size_t operands = 0;
  for (const Expr& item : call.items) {
    if (item.isOperand() && ++operands > op.operands.size() && !variadic)
      item.failHere(
          fmt::format("{} takes at most {}", call.text, counted(op.operands.size(), "operand")));
    const Expr key{.source = item.source, .offset = item.keyOffset};
    if (item.key.starts_with("activation"))
      key.failHere("rules see an activation as a layer of its own, as in Relu(Conv(x, w))");
    if (item.key.empty() || findAttribute(op, item.key)) continue;
    try {
      failUnknownAttribute(op, item.key);
    } catch (const Error& error) {
      key.failHere(error.what());
    }
  }
}

void validate(const Expr& expr, const Vocabulary& vocabulary, std::vector<std::string>& names) {
  for (const Expr& item : expr.items) validate(item, vocabulary, names);
  const bool isFunction = expr.text == "const" || expr.text == "is_const" || expr.text == "len";
  if (expr.kind == Expr::Call && isFunction) {
    if (expr.items.size() != 1 || !expr.items[0].isOperand())
      expr.failHere(expr.text + " takes one argument");
  } else if (expr.kind == Expr::Call) {
    validateAttributes(expr, vocabulary.require(expr));
  } else if (expr.kind == Expr::Name || expr.kind == Expr::Spread) {
    const bool known = expr.text == "true" || expr.text == "false" || expr.text == "none" ||
                       std::find(names.begin(), names.end(), expr.text) != names.end();
    if (!known)
      expr.failHere(fmt::format("'{}' is not defined{}", expr.text, suggestion(expr.text, names)));
  }
  if (!expr.label.empty()) names.push_back(expr.label);
}

}  // namespace ceras::rules
