// Small helpers for reading a graph and for answering the driver.
#pragma once

#include <optional>
#include <variant>

#include "ceras/op.hpp"
#include "ceras/pass.hpp"
#include "support/text.hpp"

namespace ceras::passes {

/// A result, or the reason why there is none.
template <class T>
class OrRefusal {
 public:
  OrRefusal(T value) : value_(std::move(value)) {}
  OrRefusal(Refusal refusal) : refusal_(std::move(refusal)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  const Refusal& refusal() const { return refusal_; }

 private:
  std::optional<T> value_;
  Refusal refusal_;
};

template <class... Args>
Refusal decline(std::string code, fmt::format_string<Args...> reason, Args&&... args) {
  return {std::move(code), fmt::format(reason, std::forward<Args>(args)...)};
}

/// `value`, or what it is an Identity of.
const Value* skipAliases(const Value* value);
/// The layer that computes `value`, seen through Identity aliases; null if there is none.
const Node* producerOf(const Value* value);
/// The same, if it is the operator `type`.
const Node* producerOf(const Value* value, std::string_view type);

/// Set if something other than `reader` reads `value` or an alias that it comes through.
std::optional<Refusal> sharedWithOthers(const Value* value, const Node& reader);
/// Says that `use` keeps `value` alive.
Refusal alsoReadBy(const Value* value, const Use& use);

/// Says why the result of `cast` is not taken for a constant.
Refusal storedSmall(const Node& cast);

/// The one number in a constant of one element.
std::optional<double> scalarOf(const Value* value);

Patch::Refs operandsOf(const Node& node);
/// A patch that replaces the result of `node` by a value that exists already.
Patch forward(const Node& node, const Value* value);
/// A patch that replaces `node` by one new layer of the same name.
Patch rebuild(const Node& node, std::string type, Patch::Refs inputs, Attrs attrs = {});

}  // namespace ceras::passes
