// Layers with spatial axes. Their padding is TensorFlow's.
#include <algorithm>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// One number for each axis; `each` numbers, for the two ends of a padding.
Ints perAxis(const Call& call, std::string_view key, int64_t axes, const Ints& fallback,
             int64_t each = 1) {
  const Ints given = call.config.ints(key, fallback);
  const int64_t count = axes * each;
  const int64_t stated = std::ssize(given);
  const int64_t least = each > 1 || key == "output_padding" ? 0 : 1;
  if ((stated != 1 && stated != axes && stated != count) ||
      *std::min_element(given.begin(), given.end()) < least)
    fail("'{}' cannot be {}", key, listText(given));
  Ints values;
  for (int64_t i = 0; i < count; ++i) values.push_back(given[i * stated / count]);
  return values;
}

/// Of spatial axis `i` of an NCHW image.
Dim sizeOf(const Term& x, size_t i) { return x.value->type().dim(2 + static_cast<int64_t>(i)); }

const Value* sizeValue(TermBuilder& build, const Term& x, size_t i) {
  const int64_t axis = 2 + static_cast<int64_t>(i);
  return build.move("Shape", {x.value}, {{"start", axis}, {"end", axis + 1}});
}

const Value* number(TermBuilder& build, int64_t value) { return build.ints({value}, "constant"); }

struct Window {
  Window(const Call& call, int64_t axes, bool pools)
      : kernel(perAxis(call, pools ? "pool_size" : "kernel_size", axes, {})),
        strides(perAxis(call, "strides", axes, pools ? kernel : Ints{1})),
        dilations(perAxis(call, "dilation_rate", axes, {1})),
        padding(lowered(call.config.text("padding", "valid"))) {
    if (padding != "valid" && padding != "same" && padding != "causal")
      fail("there is no padding '{}'", padding);
    attrs.set("kernel_shape", kernel);
    attrs.set("strides", strides);
    if (!pools) attrs.set("dilations", dilations);
  }

  int64_t extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  /// Sets the padding of the layer that slides over `x`, and returns what that layer should read.
  /// `same` puts the odd pixel at the end.
  Term pad(TermBuilder& build, Term x) {
    Ints pads(2 * kernel.size());
    bool varies = false;
    for (size_t i = 0; i < kernel.size() && padding != "valid"; ++i) {
      const Dim size = sizeOf(x, i);
      // With an open size this is the most that is needed. More than enough at the end is harmless.
      const int64_t lastStep = size.known() ? (size.value() - 1) % strides[i] + 1 : 1;
      const int64_t total = std::max<int64_t>(extent(i) - lastStep, 0);
      pads[i] = padding == "causal" ? extent(i) - 1 : total / 2;
      pads[kernel.size() + i] = padding == "causal" ? 0 : total - total / 2;
      varies |= padding == "same" && !size.known() && strides[i] > 1 && pads[i] > 0;
    }
    if (!varies) {
      attrs.set("pads", pads);
      return x;
    }
    if (!ops::allEqual(dilations, 1)) return paddedAtRunTime(build, x);
    attrs.set("auto_pad", std::string("SAME_UPPER"));
    // Pixels past the last window are cut off: ONNX Runtime would shift the windows, or fail.
    for (size_t i = 0; i < kernel.size(); ++i) {
      if (strides[i] <= extent(i)) continue;
      x = x.with(build.move("Slice", {x.value, number(build, 0), reach(build, x, i),
                                      number(build, 2 + static_cast<int64_t>(i))}));
    }
    return x;
  }

  /// ONNX Runtime has no SAME_UPPER for a dilated kernel.
  Term paddedAtRunTime(TermBuilder& build, const Term& x) const {
    Values before{build.ints({0, 0}, "constant")};
    Values after = before;
    for (size_t i = 0; i < kernel.size(); ++i) {
      const Value* lack = build.move("Sub", {reach(build, x, i), sizeValue(build, x, i)});
      const Value* total = build.move("Max", {lack, number(build, 0)});
      before.push_back(build.move("Div", {total, number(build, 2)}));
      after.push_back(build.move("Sub", {total, before.back()}));
    }
    before.insert(before.end(), after.begin(), after.end());
    const Value* pads = build.move("Concat", before, {{"axis", int64_t{0}}});
    return x.with(build.move("Pad", {x.value, pads}));
  }

  /// Where the last of the ceil(size / stride) windows would end with no padding.
  const Value* reach(TermBuilder& build, const Term& x, size_t i) const {
    if (const Dim size = sizeOf(x, i); size.known())
      return number(build, (size.value() - 1) / strides[i] * strides[i] + extent(i));
    const Value* end = sizeValue(build, x, i);
    for (const auto& [type, value] : {std::pair("Sub", int64_t{1}), std::pair("Div", strides[i]),
                                      std::pair("Mul", strides[i]), std::pair("Add", extent(i))})
      end = build.move(type, {end, number(build, value)});
    return end;
  }

  /// Keras's [window..., a, b] as [b, a, window...], or with `inOrder` as [a, b, window...].
  Tensor takeKernel(Call& call, int64_t a, int64_t b, bool inOrder = false) const {
    Ints shape = kernel;
    shape.insert(shape.end(), {a, b});
    Ints order = ops::indexRange(std::ssize(kernel));
    order.insert(order.begin(), {std::ssize(kernel) + 1, std::ssize(kernel)});
    if (inOrder) std::swap(order[0], order[1]);
    return ops::transposed(call.weight(shape), order);
  }

  Ints kernel;
  Ints strides;
  Ints dilations;
  std::string padding;
  Attrs attrs;
};

int64_t channelsOf(const Call& call) { return call.size(call.isChannelsLast() ? -1 : 1); }

/// The layer's last convolution, with its bias and activation.
Term finish(Call& call, const char* type, const Term& x, const Tensor& kernel, int64_t filters,
            Attrs attrs) {
  Values rest{call.build.constant(kernel, "kernel")};
  if (call.config.flag("use_bias", true))
    rest.push_back(call.build.constant(call.weight({filters}), "bias"));
  return call.activated(call.build.map(type, x, rest, std::move(attrs)));
}

Term convolution(Call& call, int64_t axes) {
  Window window(call, axes, false);
  const Term x = window.pad(call.build, call.image(axes));
  const int64_t groups = perAxis(call, "groups", 1, {1})[0];
  const int64_t filters = call.config.integer("filters", 0);
  Attrs attrs = window.attrs;
  attrs.set("group", groups);
  return finish(call, "Conv", x, window.takeKernel(call, channelsOf(call) / groups, filters),
                filters, attrs);
}

/// A separable one goes on with a 1x1 convolution.
Term depthwise(Call& call, int64_t axes, bool separable) {
  Window window(call, axes, false);
  const Term x = window.pad(call.build, call.image(axes));
  const int64_t multiplier = call.config.integer("depth_multiplier", 1);
  const int64_t middle = checkedMul(channelsOf(call), multiplier);
  Ints shape = window.kernel;
  shape.insert(shape.begin(), {middle, 1});
  const Tensor kernel = window.takeKernel(call, channelsOf(call), multiplier, true).reshaped(shape);
  Attrs attrs = window.attrs;
  attrs.set("group", channelsOf(call));
  if (!separable) return finish(call, "Conv", x, kernel, middle, attrs);
  const Term y =
      call.build.map("Conv", x, {call.build.constant(kernel, "depthwise_kernel")}, attrs);
  const int64_t filters = call.config.integer("filters", 0);
  window.kernel.assign(axes, 1);
  return finish(call, "Conv", y, window.takeKernel(call, middle, filters), filters, {});
}

Term transposedConvolution(Call& call, int64_t axes) {
  const Window window(call, axes, false);
  const bool stated = call.config.find("output_padding").has_value();
  Ints extra = perAxis(call, "output_padding", axes, {0});
  Ints pads(2 * axes);
  for (int64_t i = 0; i < axes; ++i) {
    // The result has (size - 1) * stride positions, and this many more.
    const int64_t extent = window.extent(i);
    const bool same = window.padding == "same";
    const int64_t tail = stated ? extra[i] + (same ? extent % 2 : extent)
                         : same ? window.strides[i]
                                : std::max(extent, window.strides[i]);
    const int64_t cropped = std::max<int64_t>(extent - tail, 0);
    pads[i] = cropped / 2;
    pads[axes + i] = cropped - pads[i];
    extra[i] = std::max<int64_t>(tail - extent, 0);
  }
  Attrs attrs = window.attrs;
  attrs.set("pads", pads);
  attrs.set("output_padding", extra);
  const int64_t filters = call.config.integer("filters", 0);
  const Term x = call.image(axes);
  return finish(call, "ConvTranspose", x, window.takeKernel(call, filters, channelsOf(call)),
                filters, attrs);
}

Term pool(Call& call, int64_t axes, const char* type) {
  Window window(call, axes, true);
  const Term x = window.pad(call.build, call.image(axes));
  return call.build.map(type, x, {}, window.attrs);
}

Term globalPool(Call& call, int64_t axes, const char* type) {
  Term y = call.build.map(type, call.image(axes));
  if (call.config.flag("keepdims", false)) return y;
  return {call.build.add("Flatten", {y.value}), {0, 1}};
}

Term zeroPadding(Call& call, int64_t axes) {
  const Ints amounts = perAxis(call, "padding", axes, {1}, 2);
  Ints pads(2 * (axes + 2));
  for (int64_t i = 0; i < 2 * axes; ++i) pads[i % 2 * (axes + 2) + 2 + i / 2] = amounts[i];
  return call.build.map("Pad", call.image(axes), {call.build.ints(pads, "pads")});
}

Term cropping(Call& call, int64_t axes) {
  const Ints amounts = perAxis(call, "cropping", axes, {0}, 2);
  Ints starts;
  Ints ends;
  for (int64_t i = 0; i < axes; ++i) {
    starts.push_back(amounts[2 * i]);
    ends.push_back(amounts[2 * i + 1] == 0 ? INT64_MAX : -amounts[2 * i + 1]);
  }
  TermBuilder& build = call.build;
  return build.map("Slice", call.image(axes),
                   {build.ints(starts, "starts"), build.ints(ends, "ends"),
                    build.ints(ops::offsets(axes, 1, 2), "axes")});
}

Term upSampling(Call& call, int64_t axes) {
  const std::string method = call.config.text("interpolation", "nearest");
  if (method != "nearest" && method != "bilinear")
    fail("the interpolation '{}' is not supported", method);
  if (method == "bilinear" && call.version < std::pair(2, 4))
    fail(
        "before Keras 2.4, what 'bilinear' means depends on the TensorFlow version; save the model "
        "again with a newer Keras");
  Ints factors = perAxis(call, "size", axes, {2});
  factors.insert(factors.begin(), {1, 1});
  Attrs attrs{{"coordinate_transformation_mode", std::string("asymmetric")},
              {"nearest_mode", std::string("floor")}};
  if (method == "bilinear") attrs = Attrs{{"mode", std::string("linear")}};
  const Value* scales = call.build.constant(Tensor::ofInts(factors).as(DType::Float32), "scales");
  return call.build.map("Resize", call.image(axes), {nullptr, scales}, attrs);
}

}  // namespace

void addWindows(Translations& table) {
  for (const int64_t axes : {1, 2, 3}) {
    const auto add = [&](std::string_view stem, auto translation, auto... settings) {
      table[fmt::format(fmt::runtime(stem), axes)] = [=](Call& call) {
        return translation(call, axes, settings...);
      };
    };
    add("Conv{}D", convolution);
    add("Conv{}DTranspose", transposedConvolution);
    add("DepthwiseConv{}D", depthwise, false);
    add("SeparableConv{}D", depthwise, true);
    add("MaxPooling{}D", pool, "MaxPool");
    add("AveragePooling{}D", pool, "AveragePool");
    add("GlobalMaxPooling{}D", globalPool, "GlobalMaxPool");
    add("GlobalAveragePooling{}D", globalPool, "GlobalAveragePool");
    add("ZeroPadding{}D", zeroPadding);
    add("Cropping{}D", cropping);
    add("UpSampling{}D", upSampling);
  }
}

}  // namespace ceras::keras
