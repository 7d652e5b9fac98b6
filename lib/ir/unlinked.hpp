// A graph as files describe it, with names for edges. Every reader fills one in and links it, so
// all formats share one set of checks and messages.
#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace ceras {

/// Subgraphs, and calls of functions, nest at most this deep.
inline constexpr int kMaxNesting = 32;

struct UnlinkedValue {
  std::string name;
  std::shared_ptr<const Declaration> declared;
};

struct UnlinkedTensor {
  std::string name;
  Tensor tensor;
  Notes notes;
};

struct UnlinkedNode {
  std::string name;
  std::string type;
  std::string domain;
  std::string overload;
  /// An empty name omits an optional input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attrs attrs;
  /// Already linked; what they capture is looked up by name.
  std::vector<Subgraph> subgraphs;
  Notes notes;
  /// Set where the file promises a known operator; a mismatch is then an error.
  const OpDef* op = nullptr;
  /// Of a fused layer.
  std::unique_ptr<Graph> body;

  /// A node with no name goes by its first output.
  const std::string& label() const {
    return !name.empty() ? name : outputs.empty() || outputs[0].empty() ? type : outputs[0];
  }
  std::string describe() const { return "layer '" + label() + "' (" + type + ")"; }
};

struct UnlinkedGraph {
  std::string name;
  Notes notes;
  std::vector<UnlinkedValue> inputs;
  std::vector<UnlinkedValue> outputs;
  /// Declarations of other values.
  std::vector<UnlinkedValue> declarations;
  /// A tensor named like an input is that input's fallback.
  std::vector<UnlinkedTensor> tensors;
  /// In any order.
  std::vector<UnlinkedNode> nodes;
};

/// Sorts the nodes and resolves the names. In a nested graph an undefined name becomes a capture.
/// Throws Error for undefined or repeated names and for cycles.
Graph linkGraph(UnlinkedGraph unlinked, bool nested);

}  // namespace ceras
