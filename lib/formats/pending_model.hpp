// Replacing a model and its weights file, so that a kill at any point leaves a pair that opens.
#pragma once

#include "formats/formats.hpp"
#include "support/output_file.hpp"

namespace ceras {

/// A model in temporary files. Nothing changes until commit(), and until it is destroyed, other
/// runs that write the same path wait.
class PendingModel {
 public:
  PendingModel(const Model& model, const std::string& path, SaveOptions options = {});

  /// The model's own, then that of its weights file if it has one.
  std::vector<std::string> paths() const;
  /// Empty unless the weights' usual name is another file's.
  const std::string& warning() const { return warning_; }
  /// Gathers the files in a temporary folder under their final names, and returns the path at
  /// which the model can be read. Call it once at most.
  std::string gather();
  void commit();

 private:
  void commitByHashedName();
  void commitByInterimPair();

  std::string path_;
  WriteLock lock_;
  Temporary folder_;
  std::optional<OutputFile> model_;
  std::optional<OutputFile> weights_;
  /// A stepping stone for ONNX.
  std::optional<OutputFile> interimModel_;
  std::optional<OutputFile> interimWeights_;
  std::string weightsPath_;
  std::string hash_;
  std::string warning_;
};

}  // namespace ceras
