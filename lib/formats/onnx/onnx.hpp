#pragma once

#include "formats/encoded_model.hpp"
#include "formats/formats.hpp"

namespace ceras {

/// Whether the bytes are a well-formed message with an IR version and a graph.
bool isOnnx(std::string_view bytes);

/// Sets GraphValue::annotated from the notes of the graph and its subgraphs.
void markAnnotatedValues(Graph& root);

/// Weights stay views of `file` and of its external data files.
Model readOnnx(const std::shared_ptr<const InputFile>& file, const std::string& path,
               const OpRegistry& ops, const CustomOperators& custom);

EncodedModel encodeOnnx(const Model& model, const SaveOptions& options);

/// Whether a tensor of the encoded `model` is in the file at `path`, which lies beside it.
bool refersToDataFile(std::string_view model, const std::string& path);
/// Whether its tensors fill that file.
bool isDataFileOf(std::string_view model, const std::string& path);

/// A copy of `model` in standard operators, spelled for its opset.
Model lowerToOnnx(const Model& model, const SaveOptions& options);

}  // namespace ceras
