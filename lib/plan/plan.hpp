// A model as a straight list of kernel calls on buffers of known size. ceras-run executes it, and
// --emit-cpp prints it.
#pragma once

#include <functional>
#include <variant>

#include "ceras/op.hpp"
#include "kernels/vision.hpp"
#include "plan/array.hpp"

namespace ceras::plan {

/// A plugin's operator that has only OpDef::run. Its arrays are row-major.
struct Host {
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> run;
};

/// Layers that a unit of the circuit can run. The `standIn` steps before this one compute the same
/// on the CPU. Its arrays are weights or lie in the arena.
struct Circuit {
  struct Call {
    std::string unit;
    std::string function;
    /// For arrays of four axes. All others are row-major.
    bool channelsLast = false;
    /// Its arrays may have gaps.
    bool strided = false;
    /// In bytes, of an array's start and of each stretch after a gap.
    int64_t alignment = 1;
    /// How many jobs the unit takes at once, and whether the CPU works meanwhile.
    int64_t depth = 1;
    bool freesCpu = false;
    /// The first image, channel and row of the layer's result that it computes.
    std::array<int64_t, 3> origin{};
    bool isTile = false;
    /// The unit still has them from its job before.
    bool keepsWeights = false;

    bool takes(const Array& x) const;
    Ints orderOf(const Array& x) const {
      return channelsLast && x.rank() == 4 ? plan::channelsLast(4) : rowMajor(x.rank());
    }
  };
  struct Operand {
    Array array;
    /// The operation whose result it is; otherwise -1.
    int64_t source = -1;
  };
  struct Operation {
    std::string layer;
    std::string type;
    Attrs attrs;
    std::vector<Operand> operands;
  };

  Call call;
  std::vector<Operation> operations;
  size_t standIn = 0;
};

using Work =
    std::variant<kernels::Convert, kernels::Activate, kernels::Unary, kernels::Binary,
                 kernels::Choose, kernels::Copy, kernels::Take, kernels::Locate, kernels::Scatter,
                 kernels::Sort, kernels::Scan, kernels::Reduce, kernels::Softmax, kernels::Pack,
                 kernels::Conv, kernels::Slide, kernels::Overlap, kernels::Warp, kernels::Rescale,
                 kernels::Combine, kernels::IntegerConv, kernels::Peak, kernels::Total,
                 kernels::IntegerSoftmax, kernels::Quantize, kernels::Dequantize, kernels::Lookup,
                 kernels::Frame, kernels::Boxes, Host, Circuit, ShaderCall>;

/// The arrays of a ShaderCall are row-major, and each is a whole buffer.
/// A kernel gets the first element of each array, inputs before outputs.
struct Step {
  Work work;
  Arrays inputs;
  Arrays outputs;
  /// The output may take the place of any input that is laid out as it is.
  bool inPlace = false;

  /// Whether some values of its inputs make it throw.
  bool mayRefuse() const;
};

struct Port {
  std::string name;
  Array array;
};

struct Layer {
  std::string name;
  std::string type;
  double macs = 0;
  /// With a target: a unit's name, "cpu" or "free".
  std::string unit;
  /// Its steps end here, and begin where those of the layer before end.
  size_t end = 0;
  std::vector<Port> results;
  /// On a GPU, how many it takes.
  size_t dispatches = 0;

  std::string describe() const { return "layer '" + name + "' (" + type + ")"; }
};

struct Plan {
  /// Row-major, each in a buffer of its own.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Layer> layers;
  std::vector<Step> steps;

  /// What its kernels need of Context::reserve.
  size_t scratchBytes() const;
};

/// Has each IntegerConv do the Lookup after it, where nothing else reads its result and both have
/// the same unit. Its layer then has no result.
void fuseLookups(Plan& plan);
/// Has a buffer that is copied into a part of another lie there in the first place, if all the
/// steps that use it can cope with that.
void writeInPlace(Plan& plan);
void dropSteps(Plan& plan, const std::vector<bool>& dropped);

/// Runs a step on the CPU, given the address of each of its arrays. Throws Error for values that
/// its kernel refuses.
void execute(kernels::Context& context, const Step& step, std::span<void* const> addresses);

}  // namespace ceras::plan
