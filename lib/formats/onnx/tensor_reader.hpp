#pragma once

#include <map>

#include "ir/unlinked.hpp"
#include "support/files.hpp"

namespace ceras::onnx {

/// Decodes the TensorProtos of one file.
class TensorReader {
 public:
  TensorReader(std::shared_ptr<const InputFile> file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  /// A newer IR version may have element types that are not known here.
  void expectNewerTypes(bool expected) { newerTypes_ = expected; }
  /// `message` is a part of the file.
  UnlinkedTensor read(std::string_view message);
  /// The model's own file, then the external ones that were opened.
  std::vector<std::string> files() const;

 private:
  struct Stored;
  Tensor decode(const Stored& stored);
  Tensor fromExternalFile(const Stored& stored);

  std::shared_ptr<const InputFile> file_;
  std::string path_;
  bool newerTypes_ = false;
  std::map<std::string, std::shared_ptr<const InputFile>> external_;  // By location.
};

}  // namespace ceras::onnx
