#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "ceras/op.hpp"
#include "ir/graph.hpp"

namespace ceras {

/// A domain and its version. The standard domain is the empty string.
using Opsets = std::vector<std::pair<std::string, int64_t>>;

inline int64_t versionOf(const Opsets& opsets, std::string_view domain) {
  for (const auto& [name, version] : opsets) {
    if (name == domain) return version;
  }
  return 0;
}

/// One of the model's own operators, defined by a graph of others.
struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  /// Attributes with no default.
  std::vector<std::string> parameters;
  Attrs defaults;
  Opsets opsets;
  /// As the file spells it. Each call has a copy of its own in GraphNode::body.
  Graph body;
};

/// For each axis a name, or a number as text. The first may be kLeadingAxes. Equal names are equal
/// sizes.
using ShapePattern = std::vector<std::string>;
inline constexpr std::string_view kLeadingAxes = "...";

/// Nothing unless the whole text is a positive number of 32 bits.
inline std::optional<int64_t> fixedSize(std::string_view axis) {
  int32_t size = 0;
  const bool whole = std::from_chars(axis.data(), axis.data() + axis.size(), size).ptr ==
                     axis.data() + axis.size();
  return whole && size > 0 ? std::optional<int64_t>(size) : std::nullopt;
}

/// An operator that a file defines by a body.
struct CustomOperator {
  OpDef op;
  /// The body for one call, in operators of that opset.
  std::function<Graph(const OpCall&, int64_t)> instantiate;
  /// Its definition, for saving with a model, and those that its body uses.
  std::string json;
  std::vector<std::shared_ptr<const CustomOperator>> needs;
  /// How many bodies one call expands to, its own included.
  size_t bodies = 1;
  /// The part of `json` that says what it computes.
  std::string meaning;
  /// For each input, the shapes that its shader takes.
  std::vector<ShapePattern> shapes;
  std::string shaderSource;
  /// Empty if the shader did not come from a file of its own.
  std::string shaderPath;
};
using CustomOperators = std::vector<std::shared_ptr<const CustomOperator>>;

inline const CustomOperator* findCustom(const CustomOperators& operators, std::string_view name) {
  for (const auto& custom : operators) {
    if (custom->op.name == name) return custom.get();
  }
  return nullptr;
}

/// Facts from an ONNX header that do not change what the model computes.
struct Provenance {
  std::string producer;
  std::string producerVersion;
  std::string domain;
  int64_t modelVersion = 0;
};

struct Model {
  Graph graph;
  Opsets opsets;
  /// ONNX's IR version; 0 picks the oldest that fits the opset.
  int64_t irVersion = 0;
  std::vector<std::shared_ptr<const Function>> functions;
  Provenance provenance;
  Notes notes;
  /// Outlives the model.
  const OpRegistry* ops = nullptr;
  /// The files that it was read from, its own first.
  std::vector<std::string> files;
  CustomOperators operators;

  int64_t opset() const { return versionOf(opsets, ""); }

  const Function* callee(const GraphNode& call) const {
    for (const auto& function : functions) {
      if (function->name == call.type() && function->domain == call.domain() &&
          function->overload == call.overload)
        return function.get();
    }
    return nullptr;
  }

  Model withGraph(Graph other) const {
    return {std::move(other), opsets, irVersion, functions, provenance, notes, ops, files,
            operators};
  }
  Model clone() const { return withGraph(graph.clone()); }
};

}  // namespace ceras
