#include "rules/datum.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/facts.hpp"
#include "ops/window.hpp"

namespace ceras::rules {
namespace {

template <class T>
Datum listOf(const std::vector<T>& numbers) {
  Datum list{Datum::List};
  for (const T number : numbers) list.items.push_back(Datum::ofNumber(static_cast<double>(number)));
  return list;
}

/// What an omitted operand that stands for an attribute means.
Datum omittedOperand(const Node& node, const std::string& name) {
  const int64_t count = node.is("Slice") ? node.input(1)->type().dim(0).value() : 0;
  if (node.is("Slice") && count <= kMaxRank)
    return listOf(name == "steps" ? Ints(count, 1) : ops::indexRange(count));
  return node.is("Pad") ? Datum::ofNumber(0) : Datum();
}

Datum statedAttribute(const Node& node, const std::string& name) {
  if (const auto window = name == "pads" && node.op() ? ops::Window::of(node) : std::nullopt;
      window && ops::has(&node, OpDef::Slides))
    return listOf(window->pads);
  if (name == "pads" && node.op() && node.attrs().has("auto_pad") && !node.attrs().has(name) &&
      ops::has(&node, OpDef::Slides))
    fail<Unsupported>("the padding of '{}' is not known; --input-shape may fix it", node.name());
  if (const Attribute* attribute = node.attrs().find(name))
    return Datum::ofAttribute(attribute->value);
  const auto index = node.op() ? operandForAttribute(*node.op(), name) : std::nullopt;
  if (!index) return {};
  if (!node.input(*index)) return omittedOperand(node, name);
  const Tensor constant = constantOf(node.input(*index));
  if (!isNumeric(constant.dtype())) return Datum::ofValue(node.input(*index));
  const Datum list = listOf(constant.values<double>());
  return std::holds_alternative<float>(findAttribute(*node.op(), name)->value) &&
                 constant.size() == 1
             ? list.items[0]
             : list;
}

}  // namespace

Datum Datum::ofShape(const Shape& shape) {
  Datum list{List};
  for (const Dim& dim : shape)
    list.items.push_back(dim.known() ? ofNumber(static_cast<double>(dim.value()))
                                     : Datum{.kind = Symbol, .symbol = dim});
  return list;
}

Datum Datum::ofAttribute(const AttrValue& attribute) {
  if (const auto* whole = std::get_if<int64_t>(&attribute))
    return ofNumber(static_cast<double>(*whole));
  if (const auto* single = std::get_if<float>(&attribute)) return ofNumber(*single);
  if (const auto* word = std::get_if<std::string>(&attribute)) return ofText(*word);
  if (const auto* list = std::get_if<Ints>(&attribute)) return listOf(*list);
  if (const auto* list = std::get_if<std::vector<float>>(&attribute)) return listOf(*list);
  return {};
}

bool Datum::equals(const Datum& other) const {
  if (kind != other.kind) return false;
  if (kind == Symbol) return symbol.sameAs(other.symbol);
  const bool whole = std::trunc(number) == number && std::trunc(other.number) == other.number;
  const bool close = number == other.number ||
                     (!whole && std::abs(number - other.number) <=
                                    4e-6 * std::min(std::abs(number), std::abs(other.number)));
  return close && text == other.text && value == other.value &&
         std::equal(items.begin(), items.end(), other.items.begin(), other.items.end(),
                    [](const Datum& a, const Datum& b) { return a.equals(b); });
}

std::string Datum::str() const {
  if (kind == Absent) return "absent";
  if (kind == Number) return fmt::format("{:.7g}", number);
  if (kind == Symbol) return symbol.name().empty() ? "?" : std::string(symbol.name());
  if (kind != List) return fmt::format("'{}'", kind == Text ? text : value->name());
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const Datum& item : items) parts.push_back(item.str());
  return fmt::format("[{}]", join(parts, ", "));
}

double Datum::real() const {
  if (kind == Symbol)
    fail<Unsupported>("the dimension {} is dynamic; --input-shape fixes it", str());
  if (kind != Number) fail("expected a number, but this is {}", str());
  return number;
}

int64_t Datum::integer() const {
  if (std::trunc(real()) != number) fail("expected an integer, but this is {}", str());
  return ceras::Tensor::scalar(DType::Int64, number).values<int64_t>()[0];  // Saturates.
}

AttrValue Datum::asAttribute(const AttrValue& like) const {
  const auto narrowed = [](const Datum& d) {
    return ceras::Tensor::scalar(DType::Float32, d.real()).values<float>()[0];
  };
  if (std::holds_alternative<int64_t>(like)) return integer();
  if (std::holds_alternative<float>(like)) return narrowed(*this);
  if (std::holds_alternative<std::string>(like)) {
    if (kind != Text) fail("expected text in quotes, but this is {}", str());
    return text;
  }
  if (kind != List) fail("expected a list, but this is {}", str());
  Ints whole;
  std::vector<float> reals;
  for (const Datum& item : items) {
    if (std::holds_alternative<Ints>(like)) whole.push_back(item.integer());
    reals.push_back(narrowed(item));
  }
  return std::holds_alternative<Ints>(like) ? AttrValue(whole) : AttrValue(reals);
}

void countAxesFromFront(const Node& node, const std::string& name, Datum& datum) {
  const int64_t rank = node.input(0) && !node.is("Unsqueeze") ? node.input(0)->type().rank() : -1;
  if (rank <= 0 || (name != "axis" && name != "axes")) return;
  for (Datum& axis : datum.kind == Datum::List ? std::span(datum.items) : std::span(&datum, 1))
    axis.number += axis.number < 0 ? static_cast<double>(rank) : 0;
}

Datum attributeOf(const Node& node, const std::string& name) {
  Datum datum = statedAttribute(node, name);
  countAxesFromFront(node, name, datum);
  return datum;
}

}  // namespace ceras::rules
