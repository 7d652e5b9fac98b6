// ONNX's sparse tensors, as initializers or in a Constant, are SparseConstant layers here.
#pragma once

#include "formats/onnx/tensor_reader.hpp"
#include "ir/model.hpp"

namespace ceras::onnx {

/// Adds a SparseTensorProto to `graph`, as the value `name` or else under its own name.
void addSparseTensor(std::string_view message, TensorReader& tensors, UnlinkedGraph& graph,
                     std::string name = {});
/// The SparseTensorProto in `message`, if `node`, which was read from it, is a sparse Constant.
std::optional<std::string_view> sparseValueOf(const UnlinkedNode& node, std::string_view message);
/// A sparse tensor that is named like an input is its fallback, which has to be dense.
void densifyFallbacks(UnlinkedGraph& graph, const OpRegistry& ops);

/// Makes a SparseConstant a Constant: a sparse one, if the opset has that.
void lowerSparseConstant(Graph& graph, GraphNode& node, const Model& model);

}  // namespace ceras::onnx
