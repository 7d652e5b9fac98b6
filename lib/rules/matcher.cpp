#include "rules/matcher.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"

namespace ceras::rules {
namespace {

using Parts = std::vector<const Expr*>;

template <class List, class Item>
bool holds(const List& list, const Item& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

bool hasType(const Node& node, const std::string& type) {
  if (!node.op() && !GraphNode::of(node).body) return false;
  return node.type() == type || layerType(node) == type || (type == "Add" && node.is("Sum"));
}

/// The operands of a call. For Add and Mul, those of unlabelled calls of the same kind inside too.
void collectOperands(const Expr& call, Parts& parts) {
  for (const Expr& item : call.items) {
    const bool nested = (call.text == "Add" || call.text == "Mul") && item.kind == Expr::Call &&
                        item.text == call.text && item.label.empty();
    if (nested) {
      collectOperands(item, parts);
    } else if (item.isOperand()) {
      parts.push_back(&item);
    }
  }
}

/// The `...name` that takes the rest of a call's operands; else null.
const Expr* othersOf(const Expr& call) {
  for (const Expr& item : call.items) {
    if (item.kind == Expr::Spread) return &item;
  }
  return nullptr;
}

}  // namespace

/// Backtracking in continuation style: each step calls `next` with the match so far, and undoes
/// its own bindings if that fails.
class Pattern::Search {
 public:
  using Next = std::function<bool()>;

  Search(const Pattern& pattern, const Vocabulary& vocabulary, Miss& miss)
      : pattern_(pattern), vocabulary_(vocabulary), miss_(miss) {}

  const Match& found() const { return match_; }

  bool layer(const Expr& call, const Value* value, const Next& next) {
    const Node* node = value->producer();
    if (node && ops::has(node, OpDef::Alias) && call.text != "Identity" && !match_.nodes.empty())
      return within(*node, [&] { return layer(call, node->input(0), next); });
    if (!node || !hasType(*node, call.text)) {
      if (match_.nodes.empty()) return false;
      return node ? missed("'{}' is a {}, not a {}", node->name(), layerType(*node), call.text)
                  : missed("'{}' is not computed by a {}", value->name(), call.text);
    }
    Parts parts;
    collectOperands(call, parts);
    const Next rest = [&] {
      return attributes(call, 0, *node,
                        [&] { return bind(call.label, Datum::ofValue(value), next); });
    };
    return within(*node, [&] {
      if (const Expr* others = othersOf(call)) {
        Datum list{Datum::List};
        for (size_t i = parts.size(); i < node->inputs().size(); ++i)
          list.items.push_back(Datum::ofValue(node->input(i)));
        return inOrder(parts, 0, *node, [&] { return bind(others->text, list, rest); });
      }
      if (node->op() && node->op()->has(OpDef::Commutative))
        return regroup(call, parts, {node->inputs().begin(), node->inputs().end()}, 0, rest);
      for (size_t i = parts.size(); i < node->inputs().size(); ++i) {
        const bool isAttribute = node->op() && (node->op()->operands.back().attributeBefore > 0 ||
                                                node->is("Pad") || node->is("Dropout"));
        if (node->input(i) && !isAttribute)
          return missed("'{}' has {}, and the pattern names {}; an optional one is written b?",
                        node->name(), counted(node->inputs().size(), "operand"), parts.size());
      }
      return inOrder(parts, 0, *node, rest);
    });
  }

 private:
  template <class... Args>
  bool missed(fmt::format_string<Args...> reason, Args&&... args) {
    const auto progress = static_cast<int>(match_.nodes.size() * 100 + match_.scope.size());
    if (progress > miss_.progress)
      miss_ = {progress, fmt::format(reason, std::forward<Args>(args)...)};
    return false;
  }

  bool within(const Node& node, const Next& next) {
    if (++steps_ > kMostSteps)
      fail("the pattern has too many ways to match; label some of its sums");
    match_.nodes.push_back(&node);
    if (next()) return true;
    match_.nodes.pop_back();
    return false;
  }

  bool bind(const std::string& name, const Datum& datum, const Next& next) {
    if (name.empty() || name == "_") return next();
    const auto [entry, isNew] = match_.scope.emplace(name, datum);
    if (!isNew)
      return entry->second.equals(datum)
                 ? next()
                 : missed("'{}' would be both {} and {}", name, entry->second.str(), datum.str());
    if (next()) return true;
    match_.scope.erase(entry);
    return false;
  }

  bool operand(const Expr& part, const Value* value, const Next& next) {
    if (!value)
      return part.optional ? bind(part.text, {}, next)
                           : missed("'{}' lacks an operand that the pattern requires",
                                    match_.nodes.back()->name());
    if (part.kind == Expr::Call) return layer(part, value, next);
    if (part.kind == Expr::Name) {
      for (const Expr& statement : pattern_.statements_) {
        if (statement.label == part.text && !match_.scope.contains(part.text) &&
            &statement != &pattern_.root())
          return layer(statement, value, next);
      }
      return bind(part.text, Datum::ofValue(value), next);
    }
    const Tensor constant = isNumeric(value->type().dtype) ? constantOf(value) : Tensor();
    const Datum wanted = Interpreter(vocabulary_, match_.scope).evaluate(part);
    Datum actual;
    if (constant && constant.size() <= std::max<int64_t>(std::ssize(wanted.items), 1))
      actual = Datum::ofAttribute(constant.values<float>());
    if (wanted.kind == Datum::Number && actual.items.size() == 1) actual = Datum(actual.items[0]);
    return wanted.equals(actual)
               ? next()
               : missed("'{}' is not the constant {}", value->name(), wanted.str());
  }

  bool inOrder(const Parts& parts, size_t index, const Node& node, const Next& next) {
    if (index == parts.size()) return next();
    return operand(*parts[index], node.input(index),
                   [&] { return inOrder(parts, index + 1, node, next); });
  }

  /// Opens the terms from `first` on, in every way, until there is one for each part.
  bool regroup(const Expr& call, const Parts& parts, const Values& terms, size_t first,
               const Next& next) {
    if (terms.size() == parts.size()) return inAnyOrder(parts, terms, next);
    for (size_t i = first; i < terms.size() && terms.size() < parts.size(); ++i) {
      const Node* inner = terms[i]->producer();
      if (!inner || !hasType(*inner, call.text) || !inner->op()) continue;
      Values opened = terms;
      opened.insert(opened.erase(opened.begin() + static_cast<ptrdiff_t>(i)),
                    inner->inputs().begin(), inner->inputs().end());
      if (within(*inner, [&] { return regroup(call, parts, opened, i, next); })) return true;
    }
    return missed("the {} at '{}' does not have {}", call.text, match_.nodes.back()->name(),
                  counted(parts.size(), "term"));
  }

  bool inAnyOrder(const Parts& parts, const Values& terms, const Next& next) {
    if (terms.empty()) return next();
    if (++steps_ > kMostSteps)
      fail("the pattern has too many ways to match; label some of its sums");
    for (size_t i = 0; i < terms.size(); ++i) {
      Values others = terms;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      if (operand(*parts[parts.size() - terms.size()], terms[i],
                  [&] { return inAnyOrder(parts, others, next); }))
        return true;
    }
    return false;
  }

  bool attributes(const Expr& call, size_t index, const Node& node, const Next& next) {
    if (index == call.items.size()) return next();
    const Expr& item = call.items[index];
    const Next rest = [&] { return attributes(call, index + 1, node, next); };
    if (item.key.empty()) return rest();
    const Datum actual = attributeOf(node, item.key);
    if (item.kind == Expr::Name && holds(pattern_.names_, item.text))
      return bind(item.text, actual, rest);
    Datum wanted = Interpreter(vocabulary_, match_.scope).evaluate(item);
    countAxesFromFront(node, item.key, wanted);
    return wanted.equals(actual) ? rest()
                                 : missed("{} of '{}' is {}, not {}", item.key, node.name(),
                                          actual.str(), wanted.str());
  }

  static constexpr int kMostSteps = 200'000;

  const Pattern& pattern_;
  const Vocabulary& vocabulary_;
  Miss& miss_;
  Match match_;
  int steps_ = 0;
};

Pattern::Pattern(std::vector<Expr> statements, const Vocabulary& vocabulary,
                 const std::vector<std::string>& layerTypes)
    : statements_(std::move(statements)) {
  for (const Expr& statement : statements_) {
    if (statement.kind != Expr::Call)
      statement.failHere("a pattern must be a call of an operator, such as Relu(x)");
    if (&statement != &root() && statement.label.empty())
      statement.failHere("only the last line of a pattern may go unnamed");
    collect(statement, vocabulary, layerTypes);
  }
}

void Pattern::collect(const Expr& expr, const Vocabulary& vocabulary,
                      const std::vector<std::string>& layerTypes) {
  const bool literal = expr.text == "true" || expr.text == "false" || expr.text == "none";
  if (expr.kind == Expr::Name && !literal) return names_.push_back(expr.text);
  if (expr.kind == Expr::Spread) return names_.push_back(expr.text);
  if (expr.kind == Expr::Infix && expr.isOperand())
    expr.failHere("a pattern spells arithmetic as calls, such as Add(a, b)");
  if (expr.kind != Expr::Call || !expr.key.empty()) return validate(expr, vocabulary, names_);
  // An operator that this opset lacks is no mistake here; it just never matches.
  Vocabulary newest = vocabulary;
  if (!vocabulary.find(expr.text))
    newest.opset = expr.text == "Upsample" ? kFirstOpset : kLastOpset;
  if (!holds(layerTypes, expr.text)) validateAttributes(expr, newest.require(expr));
  const Expr* others = othersOf(expr);
  if (others && expr.text != "Concat")
    others->failHere("attributes are copied in 'replace'; in a pattern only Concat takes ...rest");
  for (const Expr& item : expr.items) {
    if (others && &item > others && item.key.empty())
      item.failHere(fmt::format("no operand can follow ...{}", others->text));
    collect(item, vocabulary, layerTypes);
  }
  if (!expr.label.empty()) names_.push_back(expr.label);
}

bool Pattern::match(const Node& node, const Vocabulary& vocabulary,
                    const std::function<bool(const Match&)>& accept, Miss& miss) const {
  if (node.outputs().size() != 1) return false;
  Search search(*this, vocabulary, miss);
  return search.layer(root(), node.output(), [&] { return accept(search.found()); });
}

}  // namespace ceras::rules
