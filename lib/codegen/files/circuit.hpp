// What the driver of a unit is given. A Job lasts as long as the call, but its arrays are at the
// same addresses in every inference.
//
// An IntConv or IntDense has the operands x, weight, bias, multipliers and shifts. The last three
// have an entry for each output channel, and are int32, except that a bias of more than 32 bits is
// int64. Its attributes include input_zero_points, rounding, zero_point, min and max:
//
//   sum = bias + the sum of (x - input_zero_point) * weight, where padding adds nothing
//   y   = clamp(round(sum * multiplier / 2^shift) + zero_point, min, max)
//
// With the rounding "tflite", the first 31 bits go half up, and any others half away from zero.
// An IntTable has the operands x and table, whose first entry is for the lowest x. IntAdd and the
// other integer layers have multipliers and shifts as attributes.
#pragma once

#include <type_traits>

#include "runtime.hpp"

namespace ceras::generated {

template <class T, class Pointer>
Pointer checkedAs(Pointer data, const Layout& layout) {
  const bool floats = layout.type == Type::Float32 || layout.type == Type::Float64;
  if (data && (layout.bytes != layout.count() * sizeof(T) || floats != std::is_floating_point_v<T>))
    throw std::runtime_error("the driver takes an array for another type than it has");
  return data;
}

/// An image is [batch, channel, height, width], as in ONNX. If the unit's layout is nhwc, it lies
/// as [batch, height, width, channel], and a Conv's weight as [output, height, width, input].
struct Operand {
  /// Null if the operand is omitted, or is the result of an earlier operation.
  const void* data = nullptr;
  Layout layout{};
  /// A weight has the same address and values in every inference.
  bool isWeight = false;
  /// The index of the operation whose result it is; otherwise -1.
  int source = -1;

  const float* floats() const { return static_cast<const float*>(data); }
  /// Throws std::runtime_error unless T is the type of the elements, as int8_t is for Type::Int8.
  template <class T>
  const T* as() const {
    return static_cast<const T*>(checkedAs<T>(data, layout));
  }
};

struct Result {
  void* data;
  Layout layout;
  /// The CPU will touch its cache lines. Job::forEachToInvalidate also knows of the checks.
  bool cpuReads = true;

  float* floats() const { return static_cast<float*>(data); }
  template <class T>
  T* as() const {
    return static_cast<T*>(checkedAs<T>(data, layout));
  }
};

/// Whole cache lines of 64 bytes, in memory that came from ModelOptions::allocate.
struct Lines {
  void* data;
  size_t bytes;

  static Lines of(const void* array, const Layout& layout) {
    const size_t before = reinterpret_cast<uintptr_t>(array) % 64;
    return {static_cast<std::byte*>(const_cast<void*>(array)) - before,
            (before + layout.span() + 63) / 64 * 64};
  }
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
  /// Such as "Conv2D", "Relu" or "IntConv".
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
/// last. A tile of a layer is a job like any other, with the shapes and the pads of that part.
struct Job {
  List<Operation> operations;
  List<Result> results;
  void (*reference)(const State&);
  const State& state;
  /// Which of the model's jobs it is, in the order in which they run, and their number.
  size_t index = 0;
  size_t count = 1;
  /// The first image, channel and row of the layer's result that it computes.
  std::array<int64_t, 3> origin{};
  /// The index of the unit's last job whose results it reads, if the CPU has not waited for that
  /// yet; otherwise -1. The circuit may load the weights earlier, but no other operand.
  int64_t after = -1;
  /// For a unit with a buffer for weights: its job before had the same ones.
  bool keepsWeights = false;
  /// What the CPU has written since it was last flushed, where the job reads or writes.
  List<Lines> cpuWrote{};

  /// For a DMA that does not see the CPU's caches. Before the job starts, these have to be flushed.
  template <class Visitor>
  void forEachToFlush(const Visitor& visit) const {
    for (const Lines& lines : cpuWrote) visit(lines);
    for (const Result& y : results) {
      if (state.options.checkJobs) visit(Lines::of(y.data, y.layout));
    }
  }
  /// Once it is done, these have to be invalidated.
  template <class Visitor>
  void forEachToInvalidate(const Visitor& visit) const {
    for (const Result& y : results) {
      if (y.cpuReads || state.options.checkJobs || state.watcher)
        visit(Lines::of(y.data, y.layout));
    }
  }
  /// All of its arrays, which the set-up hook has to flush once.
  template <class Visitor>
  void forEachArray(const Visitor& visit) const {
    for (const Operation& step : operations) {
      for (const Operand& x : step.operands) {
        if (x.data) visit(Lines::of(x.data, x.layout));
      }
    }
    for (const Result& y : results) visit(Lines::of(y.data, y.layout));
  }

  void* user() const { return state.options.user; }
  const Operation& operation(size_t which = 0) const { return operations.begin()[which]; }
  const Result& result(size_t which = 0) const { return results.begin()[which]; }
  /// Computes the results with the kernels, on the caller's thread. The job `after` must be done.
  void runOnCpu() const {
    if (!reference)
      throw std::runtime_error("no job can run on the CPU, since the code has --no-cpu-copy");
    reference(state);
  }
};

/// What ModelOptions::checkJobs throws. The message names the layer, the job and the element.
struct JobMismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace ceras::generated
