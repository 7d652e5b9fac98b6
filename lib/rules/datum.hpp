// What an expression evaluates to.
#pragma once

#include <map>

#include "ceras/op.hpp"
#include "ir/graph.hpp"

namespace ceras::rules {

struct Datum {
  enum Kind {
    /// An optional operand or attribute that is not there.
    Absent,
    /// Also true and false, as 1 and 0.
    Number,
    /// A dimension that is not known.
    Symbol,
    Text,
    List,
    Tensor,
  };

  Kind kind = Absent;
  double number = 0;
  Dim symbol;
  std::string text;
  std::vector<Datum> items;
  const Value* value = nullptr;

  static Datum ofNumber(double n) { return {.kind = Number, .number = n}; }
  static Datum ofText(std::string t) { return {.kind = Text, .text = std::move(t)}; }
  static Datum ofValue(const Value* v) { return {.kind = v ? Tensor : Absent, .value = v}; }
  static Datum ofShape(const Shape& shape);
  static Datum ofAttribute(const AttrValue& attribute);

  /// Numbers are equal to six digits, since models hold them as float32.
  bool equals(const Datum& other) const;
  std::string str() const;
  /// These throw Error if the datum is of another kind.
  double real() const;
  int64_t integer() const;
  AttrValue asAttribute(const AttrValue& like) const;
};

using Scope = std::map<std::string, Datum>;

/// If `name` is an axis attribute of `node`, makes the negative axes in `datum` positive.
void countAxesFromFront(const Node& node, const std::string& name, Datum& datum);
/// An attribute of a layer, with `auto_pad` resolved and with those that ONNX made operands.
Datum attributeOf(const Node& node, const std::string& name);

}  // namespace ceras::rules
