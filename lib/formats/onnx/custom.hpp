// Custom layers in ONNX: as their bodies, or as calls of local functions.
#pragma once

#include "ir/model.hpp"

namespace ceras::onnx {

/// The body of a layer that an operator file or a `fuse` rule defines; null for any other node.
std::shared_ptr<const Graph> customBody(const Model& model, const GraphNode& node);

/// Makes `call` a call of a function with this body, which must be in standard operators. Calls
/// with equal bodies share one function.
void makeFunctionCall(Model& model, GraphNode& call, Graph body);

}  // namespace ceras::onnx
