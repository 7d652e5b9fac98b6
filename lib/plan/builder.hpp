// Turns operations on arrays into steps, choosing layouts and algorithms. An operation on constants
// runs at once, so the same description of an operator evaluates it, folds it and plans it.
#pragma once

#include <cmath>

#include "ceras/error.hpp"
#include "plan/plan.hpp"

namespace ceras::plan {

/// Which steps there are depends on the values of an array that is not constant.
class NeedsValues : public Error {
 public:
  using Error::Error;
};

struct BuildOptions {
  /// Gives the same bytes on every CPU, by computing in float64 whatever is not exact.
  bool portable = false;
  /// Lets 3x3 convolutions with constant weights use Winograd's algorithm.
  bool winograd = false;
  /// The plan is for the CPU, which has kernels for int8 and int16, and for a whole Softmax.
  bool onCpu = false;
};

/// Unless a member says otherwise, its operands have one dtype, which kernels compute in: float32,
/// float64 or int64. It throws Unsupported for what no kernel does.
class Builder {
 public:
  explicit Builder(BuildOptions options = {}) : options_(options) {}

  std::vector<Step>& steps() { return steps_; }

  bool hasIntegerKernels() const { return options_.onCpu; }
  /// The type to compute in for a floating-point `dtype`.
  DType floatType(DType dtype) const;
  /// The same for arithmetic that is exact or correctly rounded, which integers have too.
  DType exactType(DType dtype) const;

  // These take any dtype.

  /// The elements of a constant array.
  Tensor tensor(const Array& x);
  /// An array that no step has written yet.
  static Array fresh(DType dtype, const Ints& shape, const Ints& order);
  /// `x` without gaps and in this order. Copies only if it has to.
  Array dense(const Array& x, const Ints& order);
  /// The same for what a job reads.
  Array operandOf(const Circuit::Call& call, const Array& x);
  Array reshape(const Array& x, const Ints& shape);
  /// Passes an omitted operand on.
  Array cast(const Array& x, DType dtype);
  /// Always adds a step, even for a constant.
  void copy(const Array& from, const Array& to);
  struct Piece {
    Array x;
    /// Where its first element goes.
    Ints at;
  };
  /// The pieces must cover the shape. Later ones lie on top.
  Array assemble(const Ints& shape, const std::vector<Piece>& pieces);
  /// Replaces `axis` by the positions that the int64 `indices` list.
  Array take(const Array& x, int64_t axis, const Array& indices);
  /// Each of the int64 `indices` replaces its own position along `axis`.
  Array takeElements(const Array& x, int64_t axis, const Array& indices);
  /// An offset for each tuple along the last axis of the int64 `tuples`, which index axes of these
  /// `sizes`. `strides` has one for each other axis of `tuples`, and then one for each index.
  Array locate(const Array& tuples, const Ints& sizes, const Ints& strides);
  Array choose(const Array& condition, const Array& a, const Array& b);

  Array activate(const Array& x, const kernels::Activation& activation);
  Array unary(kernels::Unary::Function function, const Array& x);
  Array binary(kernels::Binary::Operation operation, const Array& a, const Array& b);
  /// The axes stay, with size 1.
  Array reduce(kernels::Reduce::Operation operation, const Array& x, const Ints& axes);
  /// Nothing unless the CPU's kernel serves it, which needs the axes innermost in memory.
  Array softmax(const Array& x, const Ints& axes);
  /// Running sums.
  Array scan(const Array& x, int64_t axis, bool exclusive, bool reverse);
  /// The positions of the `count` elements that come first. It also takes uint64.
  Array sort(const Array& x, int64_t axis, int64_t count, bool descending);
  /// The matrix `x`, with a row of `updates` applied to each of the `rows` that locate() gave.
  /// Replace takes any dtype.
  Array scatter(kernels::Scatter::Operation operation, const Array& x, const Array& rows,
                const Array& updates);
  /// Operands are shaped as those of GridSample.
  Array warp(const Array& x, const Array& grid, kernels::Warp::Mode mode,
             kernels::Warp::Padding padding, bool alignCorners);

  /// Operands are shaped as in ONNX. `bias` may be omitted.
  struct Filter {
    Array weight;
    Array bias;
    int64_t groups = 1;
    kernels::Axes axes;
    kernels::Activation activation;
    /// Sums of whole numbers must not round, which rules out Winograd's algorithm.
    bool exact = false;
  };
  Array conv(const Array& x, const Filter& filter);
  /// The axes are those of the convolution that it is the transpose of.
  Array convTranspose(const Array& x, const Filter& filter);
  /// A maximum over one or two axes also takes int8 and int16.
  Array pool(kernels::Slide::Operation operation, const Array& x, const kernels::Axes& axes);
  /// activation(a[..., m, k] * b[..., k, n] + bias[n]), where the leading axes broadcast.
  Array matmul(const Array& a, const Array& b, const Array& bias = {},
               const kernels::Activation& activation = {});

  Array frame(const kernels::Frame& work, const Array& x) {
    return add(work, {dense(x, rowMajor(4))}, DType::UInt8,
               {work.batch, work.height, work.width, work.resample.channels}, rowMajor(4));
  }
  /// `work` has the strides of the maps.
  Array boxes(const kernels::Boxes& work, const Arrays& maps) {
    return add(work, maps, DType::Float32, {work.batch, work.most, kernels::Boxes::kRow},
               rowMajor(3));
  }

  // Integer layers. Their operands are int8 or int16.

  /// What follows a sum: one entry of each for all channels, or one for each.
  struct Scaling {
    Ints bias;
    Ints multipliers;
    Ints shifts;
    kernels::Epilogue epilogue;

    /// multiplier / 2^shift, for a channel or for a term of a sum.
    double ratio(size_t index) const {
      return std::ldexp(static_cast<double>(multipliers[index % multipliers.size()]),
                        -static_cast<int>(shifts[index % shifts.size()]));
    }
  };
  /// x - zero in floats that hold every partial sum of its products with `weight` exactly. Each
  /// sum takes the weights of one of the `rows`.
  Array centred(const Array& x, int64_t zero, const Tensor& weight, int64_t rows);
  /// The whole layer on the integer kernels. Nothing if those do not serve it. The
  /// evaluator never has them and sums in floats, so the two check each other.
  Array integerConv(const Array& x, int64_t zero, const Filter& filter, const Scaling& scaling);
  /// The sums of each channel's positions as int32, which must hold them.
  Array total(const Array& x);
  /// These two are between real numbers and integers. The second gives float32.
  Array quantize(const Array& x, float scale, const kernels::Epilogue& epilogue);
  Array dequantize(const Array& x, float scale, int64_t zero);
  /// `x` is whole numbers in int32 or floats. Its channels are `axis`.
  Array rescale(const Array& x, int64_t axis, const Scaling& scaling);
  /// A StagedAdd has a multiplier and a shift for each term, and then for their sum.
  Array combine(kernels::Combine::Operation operation, const Array& a, const Array& b,
                const Ints& zeros, const Scaling& scaling);
  /// Along the last axis.
  Array integerSoftmax(const Array& x, const Array& powers);
  Array lookup(const Array& x, const Array& table, int64_t lowest);

 private:
  /// Adds a step with one new output, or runs it.
  Array add(Work work, Arrays inputs, DType dtype, const Ints& shape, const Ints& order,
            bool inPlace = false);
  /// A step whose kernel treats `x` as a flat list.
  Array map(Work work, const Array& x, DType dtype);
  /// Broadcasts the operands, and returns the order in which to walk them.
  Ints align(Arrays& operands);
  /// From weight[group, output, tap, input] and bias[group, output].
  Array pack(const Array& weight, const Array& bias);
  Array depthwise(const Array& x, const Filter& filter);
  kernels::Conv::Method chooseMethod(const Array& x, const Filter& filter);

  BuildOptions options_;
  std::vector<Step> steps_;
  /// What the larger Winograd transform has added to the weights so far.
  int64_t addedBytes_ = 0;
};

inline kernels::Type kernelType(DType dtype) { return static_cast<kernels::Type>(dtype); }

/// Both have the same shape.
kernels::Copy copyOf(const Array& from, const Array& to);

/// The elements of `x`, given those of its buffer.
Tensor elementsOf(const Array& x, const Tensor& buffer);

/// For each of the `rows` of `weight`: the least and the greatest sum of some of its products with
/// numbers from `low` to `high`.
std::vector<std::pair<int64_t, int64_t>> sumBounds(const Tensor& weight, int64_t rows, int64_t low,
                                                   int64_t high);

/// Like `x`, but with these channels and the axes' sizes.
Ints imageShape(const Array& x, int64_t channels, const kernels::Axes& axes,
                int64_t kernels::Axis::*size);
/// Whether each position of the result reads only its own.
bool isPointwise(const kernels::Axes& axes);

/// NumPy's broadcasting, for shapes that are known to fit.
Ints broadcastShape(Ints a, Ints b);

}  // namespace ceras::plan
