// What the driver of a unit is given. All of it lasts as long as the call.
#pragma once

#include "runtime.hpp"

namespace ceras::generated {

/// Row-major, so an image is [batch, channel, height, width], as in ONNX.
struct Operand {
  /// Null if the operand is omitted, or is the result of an earlier operation.
  const void* data = nullptr;
  Layout layout{};
  /// A weight has the same address and values in every inference.
  bool isWeight = false;
  /// The index of the operation whose result it is; otherwise -1.
  int source = -1;

  const float* floats() const { return static_cast<const float*>(data); }
};

struct Result {
  void* data;
  Layout layout;

  float* floats() const { return static_cast<float*>(data); }
};

/// As ONNX defines it, with defaults filled in. A Conv or a pool has `pads` for any `auto_pad`.
struct Attribute {
  const char* name;
  List<double> numbers;
  const char* text = "";

  double real(size_t index = 0) const { return numbers.begin()[index]; }
  int64_t integer(size_t index = 0) const { return static_cast<int64_t>(real(index)); }
};

/// One layer.
struct Operation {
  const char* layer;
  /// Such as "Conv2D" or "Relu".
  const char* type;
  List<Operand> operands;
  List<Attribute> attributes;

  /// An omitted one has no data.
  Operand operand(size_t index) const {
    return index < operands.size() ? operands.begin()[index] : Operand();
  }
  /// Throws std::runtime_error if there is none of that name.
  const Attribute& attribute(const char* name) const {
    for (const Attribute& candidate : attributes) {
      if (std::strcmp(candidate.name, name) == 0) return candidate;
    }
    throw std::runtime_error(std::string(layer) + " has no attribute " + name);
  }
};

/// A unit's operator, and the chain of layers after it. The driver fills in the results of the
/// last.
struct Job {
  List<Operation> operations;
  List<Result> results;
  void (*reference)(const State&);
  const State& state;

  const Operation& operation(size_t index = 0) const { return operations.begin()[index]; }
  const Result& result(size_t index = 0) const { return results.begin()[index]; }
  /// Computes the results with the kernels.
  void runOnCpu() const { reference(state); }
};

}  // namespace ceras::generated
