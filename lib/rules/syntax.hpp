// The syntax of patterns, conditions, replacements and operator bodies; see docs/rules.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ceras/error.hpp"

namespace ceras::rules {

/// An error that points into the source already.
class SourceError : public Error {
 public:
  using Error::Error;
};

struct Expr {
  enum Kind {
    Number,
    Text,
    Name,
    List,
    /// `text(items...)`: an operator or a function.
    Call,
    /// `items[0].text`
    Member,
    /// `items[0][items[1]]`
    Index,
    /// `text` is the operator; it has one item or two.
    Infix,
    /// `...text` among a call's arguments.
    Spread,
  };

  Kind kind = Number;
  std::string text;
  double number = 0;
  std::vector<Expr> items;
  /// From `label:Call(...)` or from the statement `label = ...`.
  std::string label;
  /// From the argument `key=...`.
  std::string key;
  /// From `name?`.
  bool optional = false;

  std::shared_ptr<const std::string> source;
  size_t offset = 0;
  size_t keyOffset = 0;

  bool isOperand() const { return key.empty() && kind != Spread; }
  /// `message`, then the source line with a caret under this expression.
  std::string pointedAt(const std::string& message) const;
  [[noreturn]] void failHere(const std::string& message) const;
};

/// Parses `[label =] expression`. Throws Error, with a caret under the spot.
Expr parseStatement(const std::string& text);

}  // namespace ceras::rules
