// Convolutions, dense layers and pools.
#include <algorithm>

#include "formats/tflite/call.hpp"
#include "ops/common.hpp"
#include "ops/tflite_scaling.hpp"

namespace ceras::tflite {
namespace {

using ops::tflite::Factor;

/// Each of the options begins with these.
enum WindowField { kPadding, kStrideAcross, kStrideDown };

struct Sliding {
  Sliding(const Call& call, Ints taps, Ints gaps = {1, 1})
      : isSame(call.options.number<int8_t>(kPadding) == 0),
        strides{call.options.number<int32_t>(kStrideDown),
                call.options.number<int32_t>(kStrideAcross)},
        kernel(std::move(taps)),
        dilations(std::move(gaps)) {
    if (std::min(
            {std::ranges::min(strides), std::ranges::min(kernel), std::ranges::min(dilations)}) < 1)
      fail("its window, strides and dilations must be positive");
  }

  /// For an image of this height and width. An odd pixel goes at the end.
  Ints padsFor(const Ints& size) const {
    Ints pads(4);
    for (size_t i = 0; isSame && i < 2; ++i) {
      const int64_t reach =
          (ceilDiv(size[i], strides[i]) - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + 1;
      pads[i] = std::max<int64_t>(reach - size[i], 0) / 2;
      pads[2 + i] = std::max<int64_t>(reach - size[i], 0) - pads[i];
    }
    return pads;
  }
  Ints padsFor(const Term& x) const { return padsFor(Ints{x.dim(1).value(), x.dim(2).value()}); }

  bool isSame;
  Ints strides;
  Ints kernel;
  Ints dilations;
};

/// How a layer's weights lie in the file, and how the layer takes them.
struct Weights {
  const char* floatType;
  const char* integerType;
  /// The axis that runs along the outputs, and the order of the axes in the layer.
  int64_t outputAxis;
  Ints order;
};

/// The inputs `x`, 1 and `bias` are the data, the weights and the bias.
const Value* addProduct(const Call& call, const Weights& kind, const Value* x, Attrs attrs,
                        Fused activation, size_t data = 0, size_t bias = 2) {
  TermBuilder& build = call.build;
  const TensorInfo stored = call.info(1);
  if (!isQuantized(call.info(data))) {
    Values operands{x, build.constant(ops::transposed(call.floats(1), kind.order), "weight")};
    if (call.has(bias)) operands.push_back(build.constant(call.floats(bias), "bias"));
    const Value* y = build.add(kind.floatType, operands, std::move(attrs));
    return call.activated({y, plan::rowMajor(y->type().rank())}, activation).value;
  }
  const int64_t outputs = stored.shape.at(kind.outputAxis);
  if (!isQuantized(stored) || outputs < 1 ||
      (stored.scales.size() > 1 && std::ssize(stored.scales) != outputs))
    fail("its weights must be int8 or uint8, with one scale or one for each output");
  if (!ops::allEqual(stored.zeros, stored.zeros[0]) || std::abs(stored.zeros[0]) > UINT8_MAX)
    fail<Unsupported>("its weights have several zero points, or one out of range");
  // A zero point is taken out of the weights, which may then need a ninth bit.
  const Tensor held = call.constant(1);
  Ints numbers = held.values<int64_t>();
  for (int64_t& number : numbers)
    number -= stored.zeros[0] - (stored.dtype == DType::UInt8 ? 128 : 0);
  if (numbers.empty()) fail("it has no weights");
  const int64_t bits =
      std::max<int64_t>(ops::bitsFor(std::ranges::min(numbers), std::ranges::max(numbers)), 8);
  const Tensor weight = Tensor::of(held.shape(), numbers).as(bits > 8 ? DType::Int16 : DType::Int8);
  const Ints biases =
      call.has(bias) ? call.constant(bias).as(DType::Int32).values<int64_t>() : Ints(outputs);
  if (std::ssize(biases) != outputs) fail("its bias does not fit its weights");

  const Grid in = call.grid(data);
  const float out = gridOf(call.resultInfo()).scale;
  // TFLite's older kernels multiply the two scales in float32, and LiteRT's dense layer of uint8
  // rounds only once.
  const bool isDense = kind.order.size() == 2;
  const bool isUnsigned = stored.dtype == DType::UInt8;
  const bool isOlder = stored.scales.size() == 1 && isUnsigned != isDense;
  Ints multipliers;
  Ints shifts;
  for (const float scale : stored.scales) {
    const Factor factor((isOlder ? double{in.scale * scale} : double{in.scale} * scale) / out);
    multipliers.push_back(factor.value);
    shifts.push_back(factor.shift);
  }
  Ints byOutput = ops::indexRange(weight.rank());
  std::swap(byOutput[0], byOutput[kind.outputAxis]);
  const int64_t sumBits =
      std::ranges::max(ops::worstCaseBits(ops::transposed(weight, byOutput), biases, in));
  attrs = call.integerAttrs({static_cast<int64_t>(data)}, activation, std::move(attrs));
  attrs.erase("transB");
  attrs.set("rounding", std::string(isDense && isUnsigned ? "half_away" : "tflite"));
  attrs.set("weight_bits", bits);
  attrs.set("accumulator_bits", std::max<int64_t>(sumBits, 32));
  return build.add(kind.integerType,
                   {x, build.constant(ops::transposed(weight, kind.order), "weight"),
                    build.constant(Tensor::ofInts(biases).as(DType::Int32), "bias"),
                    build.constant(Tensor::ofInts(multipliers).as(DType::Int32), "multipliers"),
                    build.constant(Tensor::ofInts(shifts).as(DType::Int8), "shifts")},
                   std::move(attrs));
}

Ints filterShapeOf(const Call& call, int64_t rank) {
  const Tensor weight = call.constant(1);
  if (weight.rank() != rank || weight.size() == 0 || weight.shape() != call.info(1).shape)
    fail("its weights must have {} axes, none of them empty", rank);
  return weight.shape();
}

/// A Pad with the number that stands for 0 becomes the convolution's own padding.
Term withoutPad(const Call& call, Ints& pads) {
  Term x = call.image();
  const Node* pad = x.value->producer();
  if (!pad || !pad->is("Pad") || pad->attrs().text("mode") != "constant") return x;
  const Ints own = pad->input(1)->constant().values<int64_t>();
  const double zero = call.isInteger() ? static_cast<double>(call.grid().zero) : 0;
  if (!ops::allEqual({own[0], own[1], own[4], own[5]}, 0) || !pad->input(2)->constant() ||
      pad->input(2)->constant().values<double>()[0] != zero)
    return x;
  std::ranges::transform(pads, Ints{own[2], own[3], own[6], own[7]}, pads.begin(), std::plus());
  return x.with(pad->input(0));
}

void translateConv(const Call& call, bool isDepthwise) {
  const int first = isDepthwise ? 4 : 3;  // The activation, and then the dilations.
  const Ints shape = filterShapeOf(call, 4);
  const Sliding window(
      call, {shape[1], shape[2]},
      {call.options.number<int32_t>(first + 2, 1), call.options.number<int32_t>(first + 1, 1)});
  Ints pads = window.padsFor(call.image());
  const Term x = withoutPad(call, pads);
  const int64_t channels = x.dim(3).value();
  const Attrs attrs{{"kernel_shape", window.kernel},
                    {"strides", window.strides},
                    {"dilations", window.dilations},
                    {"pads", pads},
                    {"group", isDepthwise ? channels : std::max<int64_t>(channels / shape[3], 1)}};
  const Weights kind{"Conv", "IntConv", isDepthwise ? 3 : 0,
                     isDepthwise ? Ints{3, 0, 1, 2} : Ints{0, 3, 1, 2}};
  call.give(x.with(addProduct(call, kind, x.value, attrs, call.fused(first))));
}

void translateTransposedConv(const Call& call) {
  const Ints shape = filterShapeOf(call, 4);
  const Sliding window(call, {shape[1], shape[2]});
  const Ints size = call.constant(0).as(DType::Int32).values<int64_t>();
  if (size.size() != 4 || std::ranges::min(size) < 1) fail("its output's shape must be four sizes");
  const Term x = call.image(2);
  Ints pads = window.padsFor(Ints{size[1], size[2]});
  Ints extra(2);
  for (int64_t i = 0; i < 2; ++i) {
    const int64_t rest =
        (x.dim(1 + i).value() - 1) * window.strides[i] + window.kernel[i] - pads[i] - size[1 + i];
    pads[2 + i] = std::max<int64_t>(rest, 0);
    extra[i] = std::max<int64_t>(-rest, 0);
  }
  const Attrs attrs{{"kernel_shape", window.kernel},
                    {"strides", window.strides},
                    {"pads", pads},
                    {"output_padding", extra}};
  call.give(x.with(addProduct(call, {"ConvTranspose", "IntConvTranspose", 0, {3, 0, 1, 2}}, x.value,
                              attrs, call.fused(3), 2, 3)));
}

void translateDense(const Call& call) {
  TermBuilder& build = call.build;
  if (call.options.number<int8_t>(1) != 0) fail<Unsupported>("its weights are shuffled");
  const Ints shape = filterShapeOf(call, 2);
  const Value* x = build.plain(call.input()).value;
  Ints kept = x->type().dims();
  if (kept.size() != 2 || kept[1] != shape[1])
    x = build.move("Reshape", {x, build.ints({-1, shape[1]}, "rows")});
  const Value* y =
      addProduct(call, {"Gemm", "IntDense", 0, {0, 1}}, x, {{"transB", int64_t{1}}}, call.fused(0));
  if (call.options.flag(2) && kept.size() != 2 && !kept.empty()) {
    kept.back() = shape[0];
    y = build.move("Reshape", {y, build.ints(kept, "shape")});
  }
  call.give({y, plan::rowMajor(y->type().rank())});
}

void translatePool(const Call& call, bool averages) {
  const Sliding window(call, {call.options.number<int32_t>(4), call.options.number<int32_t>(3)});
  const Fused activation = call.fused(5);
  const Term x = call.image();
  const Ints pads = window.padsFor(x);
  Attrs attrs{{"kernel_shape", window.kernel}, {"strides", window.strides}, {"pads", pads}};
  if (!averages || !call.isInteger())
    return call.giveMoved(call.activated(
        call.build.map(averages ? "AveragePool" : "MaxPool", x, {}, attrs), activation));
  attrs = call.integerAttrs({0}, activation, attrs);
  call.grid().store(attrs);
  ops::tflite::scaleAverage(product(window.kernel), !ops::allEqual(pads, 0),
                            call.info(0).dtype == DType::UInt8 ? INT8_MIN : 0, attrs);
  call.giveMoved(call.build.map("IntAveragePool", x, {}, attrs));
}

}  // namespace

void addWindows(Translators& translators) {
  translators.insert({
      {"CONV_2D", [](const Call& call) { translateConv(call, false); }},
      {"DEPTHWISE_CONV_2D", [](const Call& call) { translateConv(call, true); }},
      {"TRANSPOSE_CONV", translateTransposedConv},
      {"FULLY_CONNECTED", translateDense},
      {"AVERAGE_POOL_2D", [](const Call& call) { translatePool(call, true); }},
      {"MAX_POOL_2D", [](const Call& call) { translatePool(call, false); }},
  });
}

}  // namespace ceras::tflite
