#include "ops/opsets.hpp"

#include <algorithm>
#include <charconv>

#include "ops/activation.hpp"
#include "ops/common.hpp"

namespace ceras {
namespace {

// For each operator, its versions as SINCE:OPERANDS>RESULT. A letter stands for a set of dtypes,
// with a bit for each, and a star repeats it.
#include "ops/signatures.inc"

struct Signature {
  /// 0 if the opset lacks the operator.
  int64_t since = 0;
  std::string_view operands;
  std::string_view result;
};

Signature signatureOf(std::string_view type, int64_t opset) {
  const auto* row = std::partition_point(std::begin(kSignatures), std::end(kSignatures),
                                         [&](const auto& entry) { return entry.first < type; });
  Signature found;
  if (row == std::end(kSignatures) || row->first != type) return found;
  for (std::string_view rest = row->second; !rest.empty();) {
    const std::string_view version = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(version.size() + 1, rest.size()));
    int64_t since = 0;
    std::from_chars(version.begin(), version.end(), since);
    if (since > opset) break;
    const size_t first = version.find(':') + 1;
    const size_t arrow = version.find('>');
    found = {since, version.substr(first, arrow - first), version.substr(arrow + 1)};
  }
  return found;
}

bool allows(char set, DType dtype) {
  return dtype == DType::Unknown || isFromNewerOnnx(dtype) ||
         (kTypeSets[kSetLetters.find(set)] >> static_cast<unsigned>(dtype) & 1U) != 0;
}

/// An activation that the opset lacks is spelled out, in operators that all take these dtypes.
std::string lackingForActivation(const ops::Activation& activation, DType dtype, int64_t opset) {
  const ops::ActivationInfo& info = ops::infoOf(activation);
  if (activation.kind == ops::Activation::Gelu && signatureOf("Erf", opset).since == 0)
    return fmt::format("opset {} has neither Gelu nor Erf", opset);
  const Signature own = signatureOf(info.op, opset);
  if (allows((own.since > 0 ? own : signatureOf("Softplus", opset)).result[0], dtype)) return {};
  return fmt::format("{} takes no {} in opset {}", info.op, nameOf(dtype), opset);
}

/// What the schemas say only in words.
std::string lackingInProse(const Node& node, int64_t opset) {
  const auto widens = [&](const Value* x) { return !sameShape(x->type(), node.output()->type()); };
  if (opset < 8 && node.op()->has(OpDef::Elementwise) && node.inputs().size() > 1 &&
      node.op()->operands[0].arity == OperandSpec::Variadic &&
      std::any_of(node.inputs().begin(), node.inputs().end(), widens))
    return fmt::format("{} does not broadcast in opset {}", node.type(), opset);
  if (opset < 19 && node.is("Pad") && node.attrs().text("mode") == "wrap")
    return fmt::format("Pad has no mode 'wrap' in opset {}", opset);
  if (node.is("ScatterND")) {
    const std::string& reduction = node.attrs().text("reduction");
    if ((opset < 18 && (reduction == "max" || reduction == "min")) ||
        (opset < 29 && reduction == "mean"))
      return fmt::format("ScatterND has no reduction '{}' in opset {}", reduction, opset);
  }
  if (opset < 28 && node.is("Mod") && isFloat(node.output()->type().dtype) &&
      node.attrs().integer("fmod") == 0)
    return fmt::format("Mod of floats needs fmod=1 in opset {}", opset);
  return {};
}

std::string lackingForOperand(const Node& node, size_t index, std::string_view sets,
                              int64_t opset) {
  const OperandSpec& spec = node.op()->operands[std::min(index, node.op()->operands.size() - 1)];
  const Value& operand = *node.input(index);
  if (spec.attributeBefore > opset) {
    if (operand.constant()) return {};
    return fmt::format("'{}' of {} must be a constant in opset {}", spec.name, node.type(), opset);
  }
  if (sets.ends_with('*')) index = std::min(index, sets.size() - 2);
  if (index >= sets.size())
    return fmt::format("{} has no '{}' in opset {}", node.type(), spec.name, opset);
  if (spec.element == OperandSpec::Scalar || allows(sets[index], operand.type().dtype)) return {};
  return fmt::format("{} takes no {} in opset {}", node.type(), nameOf(operand.type().dtype),
                     opset);
}

}  // namespace

std::string lackingInOpset(const Node& node, int64_t opset) {
  if (!node.op() || !node.domain().empty() || opset < kFirstOpset) return {};
  const DType dtype = node.output()->type().dtype;
  const Signature signature = signatureOf(node.type(), opset);
  const ops::Activation activation = signature.since == 0
                                         ? ops::activationOf(node).value_or(ops::Activation())
                                         : ops::fusedActivation(node);
  std::string lack;
  if (activation.kind != ops::Activation::None)
    lack = lackingForActivation(activation, dtype, opset);
  if (signature.since == 0) return lack;
  for (size_t i = 0; i < node.inputs().size() && lack.empty(); ++i) {
    if (node.input(i)) lack = lackingForOperand(node, i, signature.operands, opset);
  }
  if (lack.empty() && !allows(signature.result[0], dtype))
    lack = fmt::format("{} gives no {} in opset {}", node.type(), nameOf(dtype), opset);
  return lack.empty() ? lackingInProse(node, opset) : lack;
}

std::string lackingInOpset(const Graph& graph, int64_t opset) {
  for (const GraphNode& node : graph.nodes()) {
    if (std::string lack = lackingInOpset(node, opset); !lack.empty()) return lack;
  }
  return {};
}

bool sameVersion(std::string_view type, int64_t opset, int64_t other) {
  const auto known = [](int64_t version) {
    return version >= kFirstOpset && version <= kLastOpset;
  };
  return opset == other || (known(opset) && known(other) &&
                            signatureOf(type, opset).since == signatureOf(type, other).since);
}

}  // namespace ceras
