// Conv:          y[N, M, ...] = activation(x[N, C, ...] * weight[M, C / group, ...] + bias[M])
// ConvTranspose: its transpose, with weight[C, M / group, ...]
#include "ops/conv.hpp"

#include <algorithm>

#include "ops/activation.hpp"
#include "ops/common.hpp"

namespace ceras::ops {
namespace {

/// From the weight or the attribute, which must agree.
std::optional<Ints> kernelOf(const OpCall& call) {
  const TensorType& weight = call.type(1);
  if (weight.shape && weight.rank() < 3)
    fail("the weight must have rank 3 or more, but is {}", weight.str());
  std::optional<Ints> kernel;
  if (call.attrs.has("kernel_shape")) kernel = call.attrs.ints("kernel_shape");
  if (!weight.shape) return kernel;
  const TensorType spatial{weight.dtype, Shape(weight.shape->begin() + 2, weight.shape->end())};
  if (kernel && contradicts(spatial, TensorType::of(weight.dtype, *kernel)))
    fail("kernel_shape is {}, but the weight is {}", listText(*kernel), weight.str());
  return spatial.isStatic() ? spatial.dims() : kernel;
}

/// Checks the channel counts and returns that of the result.
Dim outputChannels(const OpCall& call, bool transpose) {
  const int64_t group = call.attrs.integer("group");
  const TensorType& weight = call.type(1);
  if (group < 1 || (weight.dim(0).known() && weight.dim(0).value() % group != 0))
    fail("group is {}, which does not divide the first axis of the weight {}", group, weight.str());
  const Dim grouped = dimProduct(Shape{weight.dim(1), group});
  unify(call.type(0).dim(1), transpose ? weight.dim(0) : grouped,
        "the channels of the input and of the weight");
  Dim channels = transpose ? grouped : weight.dim(0);
  expectRank(call, 2, 1, "the bias");
  if (!call.has(2)) return channels;
  return unify(channels, call.type(2).dim(0), "the channels of the weight and of the bias");
}

/// The window of the convolution that a ConvTranspose is the transpose of, and the result's shape.
std::pair<Window, Shape> transposedWindow(const OpCall& call, const Ints& kernel) {
  const Attrs& attrs = call.attrs;
  const TensorType& x = call.type(0);
  Window window = Window::read(attrs, kernel, x);
  const size_t rank = window.rank();
  const Ints extra = windowAttribute(attrs, "output_padding", rank, 0);
  Ints stated = attrs.has("output_shape") ? attrs.ints("output_shape") : Ints();
  if (stated.size() == rank + 2) stated = Ints(stated.begin() + 2, stated.end());
  if (!stated.empty())
    stated = windowAttribute({{"output_shape", stated}}, "output_shape", rank, 1);
  const bool same = attrs.text("auto_pad").starts_with("SAME");

  Shape shape{x.dim(0), outputChannels(call, true)};
  for (size_t i = 0; i < rank; ++i) {
    const Dim in = x.dim(static_cast<int64_t>(i) + 2);
    if (!in.known()) {
      shape.push_back(stated.empty() ? Dim() : Dim(stated[i]));
      continue;
    }
    const int64_t spread = checkedMul(in.value(), window.strides[i]);
    const int64_t full = checkedAdd(spread, window.extent(i) + extra[i] - window.strides[i]);
    int64_t size = full - window.pads[i] - window.pads[rank + i];
    if (same || !stated.empty()) {
      size = stated.empty() ? std::min(spread, full) : stated[i];
      const int64_t total = std::max<int64_t>(full - size, 0);
      window.padsKnown = window.padsKnown && (!stated.empty() || spread <= full);
      window.pads[i] = attrs.text("auto_pad") == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    shape.emplace_back(size);
  }
  return {window, shape};
}

Arrays lowerConv(const CallSite& site, bool transpose) {
  const OpCall& call = site.call;
  const Array x = site.floats(0);
  const plan::Builder::Filter filter{site.floats(1), site.floats(2), call.attrs.integer("group"),
                                     convAxes(call, site.shape(), transpose),
                                     fusedActivation(call.attrs)};
  return site.finish(transpose ? site.build.convTranspose(x, filter) : site.build.conv(x, filter));
}

double convMacs(const OpCall& call, const Types& out, bool transpose) {
  const Ints weight = call.type(1).dims();
  const auto perFilter = static_cast<double>(productOf(weight, 1, std::ssize(weight)));
  if (!transpose) return perFilter;
  return perFilter * static_cast<double>(product(call.type(0).dims())) /
         static_cast<double>(std::max<int64_t>(product(out[0].dims()), 1));
}

OpDef defineConv(bool transpose) {
  std::vector<AttrSpec> attrs{intAttr("group", 1), optionalAttr("kernel_shape", Ints()),
                              optionalAttr("dilations", Ints())};
  if (transpose) {
    attrs.push_back(optionalAttr("output_padding", Ints()));
    attrs.push_back(optionalAttr("output_shape", Ints()));
  }
  return {.name = transpose ? "ConvTranspose" : "Conv",
          .operands = {operand("x"), operand("weight", OperandSpec::Same),
                       optionalOperand("bias", OperandSpec::Same)},
          .attrs = withFusedActivation(withWindow(std::move(attrs))),
          .traits = OpDef::Local | (transpose ? 0U : OpDef::Slides),
          .complete =
              [](const OpCall& call, Attrs& completed) {
                if (const auto kernel = kernelOf(call)) implyWindow(completed, *kernel);
              },
          .infer = [=](const OpCall& call) { return inferConv(call, transpose); },
          .run = Lowered{[=](const CallSite& site) { return lowerConv(site, transpose); }},
          .macsPerElement = [=](const OpCall& call,
                                const Types& out) { return convMacs(call, out, transpose); },
          .routes = batchAxis,
          .linear =
              [=](const Attrs& own) {
                return LinearForm{transpose ? LinearForm::ConvTranspose : LinearForm::Conv,
                                  own.integer("group")};
              }};
}

}  // namespace

Types inferConv(const OpCall& call, bool transpose) {
  const DType dtype = call.type(call.type(0).dtype == DType::Unknown ? 1 : 0).dtype;
  const Dim channels = outputChannels(call, transpose);
  const auto kernel = kernelOf(call);
  if (!kernel) return {{dtype}};
  if (transpose) return {{dtype, transposedWindow(call, *kernel).second}};
  return {{dtype, slidShape(call.attrs, *kernel, call.type(0), channels)}};
}

kernels::Axes convAxes(const OpCall& call, const Ints& result, bool transpose) {
  const Ints kernel = *kernelOf(call);
  const Window window = transpose ? transposedWindow(call, kernel).first
                                  : Window::read(call.attrs, kernel, call.type(0));
  refuseToFoldIf(!window.padsKnown, call, "this padding");
  const Ints x = call.type(0).dims();
  return transpose ? window.axes(result, x) : window.axes(x, result);
}

void addConvolutions(OpRegistry& registry) {
  registry.add(defineConv(false));
  registry.add(defineConv(true));
}

}  // namespace ceras::ops
