// What each ONNX opset can say. A definition serves many opsets and takes any dtype that its kernel
// does, so a node can be bound and still not be valid ONNX.
#pragma once

#include "ir/graph.hpp"

namespace ceras {

/// Why this standard layer cannot be written in `opset`; empty if it can.
std::string lackingInOpset(const Node& node, int64_t opset);
/// The same for the first such layer of a graph.
std::string lackingInOpset(const Graph& graph, int64_t opset);

/// Whether two opsets are known to have the same version of a standard operator.
bool sameVersion(std::string_view type, int64_t opset, int64_t other);

}  // namespace ceras
