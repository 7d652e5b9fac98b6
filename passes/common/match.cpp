#include "common/match.hpp"

#include "eval/evaluator.hpp"
#include "ir/dtype.hpp"
#include "ops/facts.hpp"

namespace ceras::passes {

const Value* skipAliases(const Value* value) {
  while (ops::has(value->producer(), OpDef::Alias)) value = value->producer()->input(0);
  return value;
}

const Node* producerOf(const Value* value) { return skipAliases(value)->producer(); }

const Node* producerOf(const Value* value, std::string_view type) {
  const Node* producer = producerOf(value);
  return producer && producer->is(type) ? producer : nullptr;
}

Refusal alsoReadBy(const Value* value, const Use& use) {
  const std::string& name = value->producer() ? value->producer()->name() : value->name();
  if (!use.node) return decline("shared-result", "the result of '{}' is also a graph output", name);
  return decline("shared-result", "the result of '{}' is also read by '{}'", name,
                 use.node->name());
}

std::optional<Refusal> sharedWithOthers(const Value* value, const Node& reader) {
  for (const Node* next = &reader;; value = next->input(0)) {
    if (!value->hasOneUse())
      return alsoReadBy(value, value->uses()[value->uses()[0].node == next ? 1 : 0]);
    next = value->producer();
    if (!ops::has(next, OpDef::Alias)) return std::nullopt;
  }
}

Refusal storedSmall(const Node& cast) {
  return decline("packed-weights", "'{}' is stored as {}, and would grow; see --unpack-weights",
                 cast.input(0)->name(), nameOf(cast.input(0)->type().dtype));
}

std::optional<double> scalarOf(const Value* value) {
  const TensorType& type = value->type();
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (!type.dim(axis).is(1)) return std::nullopt;
  }
  const Tensor constant = isNumeric(type.dtype) ? constantOf(value) : Tensor();
  return constant ? std::optional(constant.values<double>()[0]) : std::nullopt;
}

Patch::Refs operandsOf(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

Patch forward(const Node& node, const Value* value) {
  Patch patch;
  patch.replace(node.output(), value);
  return patch;
}

Patch rebuild(const Node& node, std::string type, Patch::Refs inputs, Attrs attrs) {
  Patch patch;
  patch.replace(node.output(),
                patch.add(std::move(type), std::move(inputs), std::move(attrs), node.name()));
  return patch;
}

}  // namespace ceras::passes
