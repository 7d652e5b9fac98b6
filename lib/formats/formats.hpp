// Reading and writing models.
#pragma once

#include "ir/model.hpp"
#include "support/files.hpp"

namespace ceras {

enum class Format { CerasJson, Onnx };
enum class WeightStorage { Automatic, Inline, External };

struct SaveOptions {
  WeightStorage weights = WeightStorage::Automatic;
  /// In ONNX, custom layers become calls of local functions and are not inlined.
  bool keepFunctions = false;
  /// In ONNX, integer layers become QONNX's Quant, and not QuantizeLinear and DequantizeLinear.
  bool qonnx = false;
};

/// Recognizes the format by content. Errors name the file.
Model loadModel(const std::string& path, const OpRegistry& ops, const CustomOperators& custom = {});
/// The same for contents at hand. Weight files are looked for beside `path`.
Model parseModel(const std::shared_ptr<const InputFile>& file, const std::string& path,
                 const OpRegistry& ops, const CustomOperators& custom = {});
/// What to tell the user of a model from a newer release of ONNX.
std::vector<std::string> versionWarnings(const Model& model);

/// By extension.
std::optional<Format> formatOfPath(const std::string& path);
/// The file beside a model at `path` that holds its weights, if they are external. Each later
/// `choice` is for when the one before is another's file.
std::string weightsPathOf(const std::string& path, int choice = 1);

/// Replaces the model at `path`, with its weights, whole or not at all. Returns the files' paths.
std::vector<std::string> saveModel(const Model& model, const std::string& path,
                                   SaveOptions options = {});

/// Whether `model` was read from the file at `path`.
bool isSourceOf(const Model& model, const std::string& path);
/// Throws Error if writing `path` would destroy a file that `model` was read from.
void refuseToOverwriteSource(const Model& model, const std::string& path);

}  // namespace ceras
