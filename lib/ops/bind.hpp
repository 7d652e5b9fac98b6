// Ties nodes to operator definitions, and hides how each opset spells them.
#pragma once

#include "ceras/op.hpp"
#include "ir/model.hpp"

namespace ceras {

/// What becomes of a known operator with an attribute of the wrong type.
enum class Strictness { PassThrough, Refuse };

/// Binds every node that matches a definition, gives each call of a function its body, and infers
/// all types. Every reader ends with this. Throws Error for an invalid model.
void prepareModel(Model& model, Strictness strictness = Strictness::PassThrough);

/// Takes the layers of an opset beyond kLastOpset to mean what they do in that one.
void assumeKnownOpset(Model& model);

/// Checks a node against the definition that it is bound to, fills in defaults, and turns the
/// attributes that stand for operands into operands. Throws Error if it does not fit.
void normalizeNode(Graph& graph, GraphNode& node, int64_t opset);

/// Makes a new node a call of `op`, and normalizes it. Its types are still to be inferred.
void defineNode(Graph& graph, GraphNode& node, const OpDef& op, Attrs attrs, Values operands,
                int64_t opset);

/// The inverse of normalizeNode, for writers: turns operands into attributes where `opset` has them
/// so.
void spellOperands(Graph& graph, int64_t opset);

/// The type that people see: the operator's, but Conv2D and Dense where those apply.
std::string layerType(const Node& node);

/// The attribute `name` of an operator, including those that stand for operands.
std::optional<AttrSpec> findAttribute(const OpDef& op, std::string_view name);
/// The index of the operand that the attribute `name` stands for.
std::optional<size_t> operandForAttribute(const OpDef& op, std::string_view name);
/// Throws Error for an attribute that `op` lacks, with a suggestion.
[[noreturn]] void failUnknownAttribute(const OpDef& op, std::string_view name);

}  // namespace ceras
