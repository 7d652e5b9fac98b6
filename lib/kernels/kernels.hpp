// Numeric kernels, in C++17 and on the standard library alone.
//
// Each kernel is a struct that describes the work and a function of the same name that does it.
// Images are channels-last. No kernel allocates. Arithmetic is on float32, float64 and, where it
// makes sense, int64. Only float32 picks its code by CPU; float64 gives the same bytes everywhere.
// Results do not depend on the number of threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "context.hpp"

namespace ceras::kernels {

/// Numbered as in ONNX.
enum class Type : int32_t {
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
};

// Element by element. `y` may be an input that is laid out as it is.

/// As ONNX's Cast. Out of range, a float saturates and an integer wraps.
struct Convert {
  Type from;
  Type to;
  int64_t count;
};
/// Neither array need be aligned.
void convert(const Convert& work, const void* x, void* y);
void convert(Context& context, const Convert& work, const void* x, void* y);

struct Activation {
  enum Kind {
    None,
    Relu,
    Clip,  // alpha and beta are the bounds.
    LeakyRelu,
    Sigmoid,
    Tanh,
    Swish,
    HardSwish,
    HardSigmoid,
    Gelu,
    GeluTanh,
    Elu,
    Selu,  // beta is gamma.
    Celu,
    Softplus,
    Softsign,
    Mish,
    Exp,
  };
  Kind kind = None;
  float alpha = 0;
  float beta = 0;
};

struct Activate {
  Type type;
  int64_t count;
  Activation activation;
};
void activate(Context& context, const Activate& work, const void* x, void* y);

struct Unary {
  // clang-format off
  enum Function {
    Abs, Neg, Sign, Not,  // These also take int64.
    Floor, Ceil, Round, Sqrt, Reciprocal, Log, Erf,
    Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh,
  };
  // clang-format on
  Type type;
  int64_t count;
  Function function;
};
void unary(Context& context, const Unary& work, const void* x, void* y);

/// Nested loops, the last one innermost. An array has one stride for each, in elements.
inline constexpr int kMaxLoops = 12;
using Strides = std::array<int64_t, kMaxLoops>;
struct Loops {
  int count;
  std::array<int64_t, kMaxLoops> sizes;
};

/// `y` is written in the order of the loops. A comparison gives 0 or 1 in the operands' type.
/// Throws std::domain_error for an integer division by zero.
struct Binary {
  // clang-format off
  enum Operation {
    Add, Sub, Mul, Div, Max, Min, Pow,
    PRelu,  // b is the slope.
    Rem,    // With the sign of a.
    Mod,    // With the sign of b.
    Equal, NotEqual, Less, LessOrEqual,
  };
  // clang-format on
  Type type;
  Operation operation;
  Loops loops;
  Strides a;
  Strides b;
};
void binary(Context& context, const Binary& work, const void* a, const void* b, void* y);

// Moving elements of any type.

/// y = condition ? a : b, written in the order of the loops. A condition is one byte.
struct Choose {
  int64_t elementSize;
  Loops loops;
  Strides condition;
  Strides a;
  Strides b;
};
void choose(Context& context, const Choose& work, const void* condition, const void* a,
            const void* b, void* y);

/// Transposes, slices, repeats and joins. A transpose is fastest with its two contiguous axes last.
struct Copy {
  int64_t elementSize;
  Loops loops;
  Strides from;
  Strides to;
};
void copy(Context& context, const Copy& work, const void* x, void* y);

/// y[outer, count, inner] = x[outer, indices[count], inner]. An int64 index may count from the
/// end. Throws std::domain_error for one outside `size`.
struct Take {
  int64_t elementSize;
  int64_t outer;
  int64_t size;
  int64_t count;
  int64_t inner;
};
void take(Context& context, const Take& work, const void* x, const void* indices, void* y);

/// Turns tuples of int64 indices into int64 offsets, written in the order of the loops: what the
/// loops' `origin` gives, plus each index times its step. An index may count from the end. Throws
/// std::domain_error for one outside its axis.
struct Locate {
  Loops loops;
  Strides tuples;
  Strides origin;
  /// From one index of a tuple to the next.
  int64_t tupleStep;
  Loops axes;
  Strides steps;
};
void locate(Context& context, const Locate& work, const void* tuples, void* y);

/// y = x[size, inner], and then y[rows[count], inner] takes updates[count, inner] in their order.
/// The rows are int64, and in [0, size). Only Replace takes any type.
struct Scatter {
  enum Operation { Replace, Add, Mul, Max, Min };
  Type type;
  Operation operation;
  int64_t elementSize;
  int64_t size;
  int64_t count;
  int64_t inner;
};
void scatter(Context& context, const Scatter& work, const void* x, const void* rows,
             const void* updates, void* y);

// Along one axis.

/// y[rows, count] are the int64 positions of the elements that come first when x[rows, length] is
/// sorted. Equal ones keep their order, and NaN is the largest. It also takes uint64.
struct Sort {
  Type type;
  bool descending;
  int64_t rows;
  int64_t length;
  int64_t count;
};
void sort(Context& context, const Sort& work, const void* x, void* y);

/// The running sums of x[outer, length, inner]. An exclusive one leaves out its own element.
struct Scan {
  Type type;
  bool exclusive;
  bool reverse;
  int64_t outer;
  int64_t length;
  int64_t inner;
};
void scan(Context& context, const Scan& work, const void* x, void* y);

/// Reduces x[outer, length, inner] to y[outer, inner]. The searches give int64 positions.
struct Reduce {
  enum Operation { Sum, Mean, Product, Max, Min, FirstMax, LastMax, FirstMin, LastMin };
  Type type;
  Operation operation;
  int64_t outer;
  int64_t length;
  int64_t inner;
};
void reduce(Context& context, const Reduce& work, const void* x, void* y);

/// Of each row of x[rows, length]. `y` may be `x`.
struct Softmax {
  Type type;
  int64_t rows;
  int64_t length;
};
void softmax(Context& context, const Softmax& work, const void* x, void* y);

// Sliding windows and matrix products.

/// Output position o reads the input at o * stride - padBegin + tap * dilation.
struct Axis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padBegin = 0;
  int64_t padEnd = 0;
};
/// Depth, height and width. Unused axes are at the front.
using Axes = std::array<Axis, 3>;

inline int64_t volume(const Axes& axes, int64_t Axis::*size) {
  return axes[0].*size * axes[1].*size * axes[2].*size;
}

/// Packed weights are panels of this many output channels, on every CPU.
inline constexpr int64_t kPanel = 16;

/// Packs weight[group, output, tap, input], which has these strides, and bias[group, output],
/// which may be null, as y[group, panel, 1 + tap * input, kPanel]. A panel's first row is its bias.
struct Pack {
  Type type;
  int64_t groups;
  int64_t outputs;
  int64_t taps;
  int64_t inputs;
  std::array<int64_t, 4> strides;
};
void pack(Context& context, const Pack& work, const void* weight, const void* bias, void* y);

/// y[batch, positions, group, output] = activation(x[batch, positions, group, input] * packed).
/// A matrix product is a convolution with one tap, its rows the positions.
struct Conv {
  enum Method {
    Direct,
    /// The group is the outermost axis of x and y, as in a stack of matrices.
    Stacked,
    /// For 3x3 windows with stride 1, one group and kPanel inputs or more. The taps of the packed
    /// weights are the 4x4 or 6x6 transform that gives tiles of 2x2 or 4x4 results.
    Winograd2,
    Winograd4,
  };
  Type type;
  Method method;
  int64_t batch;
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
  Axes axes;
  Activation activation;
};
void conv(Context& context, const Conv& work, const void* x, const void* packed, void* y);
/// What it needs of Context::reserve.
size_t scratchBytes(const Conv& work);

/// A window that keeps channels apart. A depthwise convolution has weight[tap, channel] and may
/// have a bias; a pool has neither.
struct Slide {
  enum Operation { Depthwise, Max, Average, AverageWithPadding };
  Type type;
  Operation operation;
  int64_t batch;
  int64_t channels;
  Axes axes;
  Activation activation;
};
void slide(Context& context, const Slide& work, const void* x, const void* weight, const void* bias,
           void* y);

/// The second half of a transposed convolution: adds x[batch, out, group, tap, channel] up into
/// y[batch, in, group, channel], where each tap's window puts it. `bias` may be null.
struct Overlap {
  Type type;
  int64_t batch;
  int64_t groups;
  int64_t channels;
  Axes axes;
};
void overlap(Context& context, const Overlap& work, const void* x, const void* bias, void* y);

/// y[batch, points, channels] interpolates x[batch, sizes, channels] at grid[batch, points, rank].
/// A point's coordinates begin with the width, and span the image from -1 to 1. NaN lies far
/// outside.
struct Warp {
  enum Mode { Nearest, Linear, Cubic };
  enum Padding { Zeros, Border, Reflection };
  Type type;
  Mode mode;
  Padding padding;
  /// Whether -1 and 1 are the centres of the outermost pixels, and not their edges.
  bool alignCorners;
  int64_t batch;
  int64_t channels;
  int64_t points;
  int64_t rank;
  /// Depth, height and width. Unused axes are at the front, and 1.
  std::array<int64_t, 3> sizes;
};
void warp(Context& context, const Warp& work, const void* x, const void* grid, void* y);

// Integer layers. rounding.hpp defines their results.

enum class Rounding { HalfUp, HalfEven, HalfAway, Floor, Tflite };

/// How an integer layer ends: clamp(round(v / 2^shift) + zero, min, max), as Int8 or Int16.
struct Epilogue {
  Type type;
  Rounding rounding;
  int32_t zero;
  int32_t min;
  int32_t max;
};

/// y[rows, channels] ends (x + bias[channel]) * multipliers[channel] with shifts[channel]. `x`
/// holds whole numbers, as int32 or floats. The bias is int64, and the other two are int32.
struct Rescale {
  Type type;
  int64_t rows;
  int64_t channels;
  Epilogue epilogue;
};
void rescale(Context& context, const Rescale& work, const void* x, const void* bias,
             const void* multipliers, const void* shifts, void* y);

/// With a and b less their zeros, y ends a * multipliers[0] + b * multipliers[1], or
/// a * b * multipliers[0]. A StagedAdd rounds each term by itself, as stagedTerm() says, and ends
/// their sum times sumMultiplier. It is written in the order of the loops.
struct Combine {
  enum Operation { Add, Mul, StagedAdd };
  Type type;
  Operation operation;
  Loops loops;
  Strides a;
  Strides b;
  std::array<int64_t, 2> zeros;
  std::array<int64_t, 2> multipliers;
  int64_t shift;
  Epilogue epilogue;
  std::array<int64_t, 2> termShifts;
  int64_t sumMultiplier;
};
void combine(Context& context, const Combine& work, const void* a, const void* b, void* y);

/// A convolution over one or two axes, from integers to integers. With x less its zero, it ends
/// (bias + sum(x * weight)) * multiplier, and then looks the result up if there is a table.
/// integer_layout.hpp describes `packed` and `channels`.
struct IntegerConv {
  enum Method {
    /// int8 factors, and sums that fit 32 bits.
    Bytes,
    /// The same with one input and one output in each group.
    Depthwise,
    /// int8 or int16 inputs, int16 weights, and sums that fit 53 bits.
    Wide,
  };
  Method method;
  Type type;
  int64_t batch;
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
  Axes axes;
  int64_t zero;
  Epilogue epilogue;
  /// Whether float32 holds each multiplier, and each sum that does not end at a bound.
  bool fitsFloats;
  /// Whether each sum times its multiplier is below 2^61.
  bool fitsLongs;
};
void integerConv(Context& context, const IntegerConv& work, const void* x, const void* packed,
                 const void* channels, const void* table, void* y);
size_t scratchBytes(const IntegerConv& work);

/// The largest of each window over one or two axes, for int8 or int16.
struct Peak {
  Type type;
  int64_t batch;
  int64_t channels;
  Axes axes;
};
void peak(Context& context, const Peak& work, const void* x, void* y);

/// Sums x[outer, length, inner], which is int8 or int16, to the int32 y[outer, inner].
struct Total {
  Type type;
  int64_t outer;
  int64_t length;
  int64_t inner;
};
void total(Context& context, const Total& work, const void* x, void* y);

/// Each row of the int8 x[rows, length] as int8 probabilities, in 256ths from -128 on. `powers`
/// has 256 int32: e^-d for each distance d from a row's largest, with 31 bits after the point.
struct IntegerSoftmax {
  int64_t rows;
  int64_t length;
};
void integerSoftmax(Context& context, const IntegerSoftmax& work, const void* x, const void* powers,
                    void* y);

/// Ends the float32 x / scale, where NaN goes to the minimum. Ties go to the even number, unless
/// the rounding is HalfAway.
struct Quantize {
  int64_t count;
  float scale;
  Epilogue epilogue;
};
void quantize(Context& context, const Quantize& work, const void* x, void* y);

/// y = (x - zero) * scale in float32.
struct Dequantize {
  Type type;
  int64_t count;
  float scale;
  int64_t zero;
};
void dequantize(Context& context, const Dequantize& work, const void* x, void* y);

/// y = table[x - lowest], where an index beyond the table takes the nearest entry.
struct Lookup {
  Type from;
  Type to;
  int64_t count;
  int64_t lowest;
  int64_t entries;
};
void lookup(Context& context, const Lookup& work, const void* x, const void* table, void* y);

}  // namespace ceras::kernels
