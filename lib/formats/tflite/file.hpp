// What a TFLite file says of its first graph, with every index checked.
#pragma once

#include "ceras/tensor.hpp"
#include "formats/tflite/flat.hpp"

namespace ceras::tflite {

struct TensorInfo {
  std::string name;
  Ints shape;
  /// Unknown for a type that nothing here computes in.
  DType dtype = DType::Unknown;
  /// Of its elements; empty unless it is a constant.
  std::string_view bytes;
  bool isConstant = false;
  /// None, one for all, or one for each index of `axis`.
  std::vector<float> scales;
  Ints zeros;
  int64_t axis = 0;
};

struct Operator {
  /// A builtin's name in the schema, or a custom operator's own.
  std::string type;
  /// Indices of tensors. An omitted input is negative.
  Ints inputs;
  Ints outputs;
  Flat options;
  std::string_view customOptions;
};

class File {
 public:
  /// The bytes outlive it. Throws Error for a damaged file.
  explicit File(std::string_view bytes);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Throws Error for one that cannot be used.
  TensorInfo tensor(int64_t index);
  /// Parts of a file may be used many times, so all that is made of them is counted. Throws Error
  /// once that is far more than the file.
  void spend(size_t bytes);

  Ints inputs;
  Ints outputs;
  std::vector<Operator> operators;

 private:
  std::string_view bytes_;
  flatbuffers::Verifier verifier_;
  std::vector<Flat> tensors_;
  std::vector<Flat> buffers_;
  size_t spent_ = 0;
};

std::string builtinName(int64_t code);

}  // namespace ceras::tflite
