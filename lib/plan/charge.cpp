#include "plan/charge.hpp"

#include "support/checked.hpp"

namespace ceras::plan {
namespace {

using kernels::Axis;

/// What it costs to end a sum or to begin a window, in MACs, and to begin a run of bytes, in bytes.
constexpr double kMacsForSum = 32;
constexpr double kTapsForWindow = 4;
constexpr double kBytesForRun = 32;

double real(int64_t count) { return static_cast<double>(count); }

class StepCharger {
 public:
  explicit StepCharger(const Step& step) : step_(step) {
    for (const Array& y : step.outputs) results_ += real(y.size());
  }

  Charge operator()(const kernels::IntegerConv& work) const {
    if (work.method == kernels::IntegerConv::Depthwise)
      return windows(Charge::Depthwise, work.axes);
    return products(work.method == kernels::IntegerConv::Wide ? Charge::WideConv : Charge::Conv,
                    work.inputs * volume(work.axes, &Axis::kernel), work.outputs);
  }
  Charge operator()(const kernels::Conv& work) const {
    return products(work.type == kernels::Type::Float64 ? Charge::WideConv : Charge::FloatConv,
                    work.inputs * volume(work.axes, &Axis::kernel), work.outputs);
  }
  Charge operator()(const kernels::Slide& work) const {
    Charge charge = windows(Charge::FloatWindow, work.axes);
    if (work.operation != kernels::Slide::Depthwise) charge.operations = results_;
    return charge;
  }
  Charge operator()(const kernels::Peak& work) const {
    return {Charge::Pool, windows(Charge::Pool, work.axes).work, results_};
  }
  Charge operator()(const kernels::Combine& work) const {
    // Each of its three roundings costs about what a product's does.
    if (work.operation == kernels::Combine::StagedAdd)
      return {Charge::Multiply, 3 * results_, results_};
    const bool isShort =
        work.type == kernels::Type::Int8 && work.operation == kernels::Combine::Add;
    return each(isShort ? Charge::Add : Charge::Multiply);
  }
  Charge operator()(const kernels::Lookup& work) const {
    return each(work.to == kernels::Type::Int8 ? Charge::Table : Charge::Quantize);
  }
  Charge operator()(const kernels::Rescale& /*work*/) const { return each(Charge::Rescale); }
  Charge operator()(const kernels::Quantize& /*work*/) const { return each(Charge::Quantize); }
  Charge operator()(const kernels::Dequantize& /*work*/) const { return each(Charge::Dequantize); }
  Charge operator()(const kernels::Convert& /*work*/) const { return each(Charge::Quantize); }
  /// The pass along the rows takes most of the time, and so does turning YUYV into RGB.
  Charge operator()(const kernels::Frame& work) const {
    constexpr double kTapsForColour = 4;
    const kernels::Resample& scaling = work.resample;
    const double step = real(scaling.columns.in) / real(scaling.columns.scaled);
    const double taps = scaling.interpolation == kernels::Resample::OpenCv ? 2
                        : scaling.interpolation == kernels::Resample::Bicubic
                            ? 4 * std::max(step, 1.0)
                            : 2 * std::max(step, 1.0);
    const double rows =
        real(scaling.rows.count) * std::max(real(scaling.rows.in) / real(scaling.rows.scaled), 1.0);
    const double converted =
        work.format == kernels::Frame::Yuyv ? real(scaling.rows.in * scaling.columns.in) : 0;
    return {Charge::Frame,
            real(work.batch * scaling.channels) *
                (rows * real(scaling.columns.count) * (taps + 2) + converted * kTapsForColour),
            results_};
  }
  Charge operator()(const kernels::IntegerSoftmax& /*work*/) const { return each(Charge::Rescale); }
  Charge operator()(const kernels::Total& /*work*/) const { return reading(Charge::Mean); }
  Charge operator()(const kernels::Binary& work) const {
    return each(work.operation == kernels::Binary::Pow ? Charge::FloatFunction
                                                       : Charge::FloatElements);
  }
  Charge operator()(const kernels::Activate& work) const {
    using kernels::Activation;
    const Activation::Kind kind = work.activation.kind;
    const bool isPlain = kind <= Activation::LeakyRelu || kind == Activation::HardSwish ||
                         kind == Activation::HardSigmoid;
    return each(isPlain ? Charge::FloatElements : Charge::FloatFunction);
  }
  Charge operator()(const kernels::Reduce& /*work*/) const {
    return reading(Charge::FloatElements);
  }
  /// With anchors, a cell is left after one comparison; without, after one for each class.
  Charge operator()(const kernels::Boxes& work) const {
    constexpr double kClassesForCell = 64;
    double cells = 0;
    for (const kernels::Boxes::Level& level : std::span(work.levels).first(work.levelCount))
      cells += real(work.batch * level.height * level.width);
    return {
        Charge::Boxes,
        cells * (work.anchors > 0 ? real(work.anchors) : 1 + real(work.classes) / kClassesForCell),
        results_};
  }
  Charge operator()(const kernels::Copy& work) const {
    const int inner = work.loops.count - 1;
    const bool hasRuns = work.to[inner] == 1 && (work.from[inner] == 1 || work.from[inner] == 0);
    return hasRuns ? runs(work.loops.sizes[inner], work.elementSize) : each(Charge::Transpose);
  }
  Charge operator()(const kernels::Take& work) const { return runs(work.inner, work.elementSize); }
  Charge operator()(const Circuit& /*job*/) const { return {Charge::Job, 1, 0}; }
  template <class Other>
  Charge operator()(const Other& /*work*/) const {
    return reading(Charge::FloatFunction);
  }

 private:
  Charge each(Charge::Kind kind) const { return {kind, results_, results_}; }

  Charge reading(Charge::Kind kind) const {
    const double read = step_.inputs.empty() ? 0 : real(step_.inputs[0].size());
    return {kind, std::max(read, results_), results_};
  }

  Charge runs(int64_t length, int64_t elementSize) const {
    return {Charge::Copy, results_ * (real(elementSize) + kBytesForRun / real(length)), results_};
  }

  Charge windows(Charge::Kind kind, const kernels::Axes& axes) const {
    const double taps = real(volume(axes, &Axis::kernel));
    return {kind, results_ * (taps + kTapsForWindow), results_ * taps};
  }

  /// The kernels compute whole panels of outputs.
  Charge products(Charge::Kind kind, int64_t depth, int64_t outputs) const {
    const double waste = real(ceilDiv(outputs, kernels::kPanel) * kernels::kPanel) / real(outputs);
    return {kind, results_ * waste * (real(depth) + kMacsForSum), results_ * real(depth)};
  }

  const Step& step_;
  double results_ = 0;
};

}  // namespace

const std::vector<std::string>& chargeNames() {
  static const std::vector<std::string> names{
      "conv",         "depthwise",      "wide_conv",      "add",
      "multiply",     "table",          "pool",           "mean",
      "rescale",      "quantize",       "dequantize",     "float_conv",
      "float_window", "float_elements", "float_function", "copy",
      "transpose",    "frame",          "boxes",          "job"};
  return names;
}

Charge chargeOf(const Step& step) { return std::visit(StepCharger(step), step.work); }

}  // namespace ceras::plan
