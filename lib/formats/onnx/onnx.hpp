#pragma once

#include <functional>

#include "formats/formats.hpp"

namespace ceras {

/// Whether the bytes are a well-formed message with an IR version and a graph.
bool isOnnx(std::string_view bytes);

/// Sets GraphValue::annotated from the notes of the graph and its subgraphs.
void markAnnotatedValues(Graph& root);

/// Weights stay views of `file` and of its external data files.
Model readOnnx(const std::shared_ptr<const InputFile>& file, const std::string& path,
               const OpRegistry& ops, const CustomOperators& custom);

/// `weightsPath` is called only if the weights need a file of their own.
void writeOnnx(const Model& model, const std::string& path,
               const std::function<std::string()>& weightsPath, const SaveOptions& options);

/// A copy of `model` in standard operators, spelled for its opset.
Model lowerToOnnx(const Model& model, bool keepFunctions);

}  // namespace ceras
