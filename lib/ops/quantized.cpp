// ONNX's and ONNX Runtime's operators on quantized tensors. Products are summed exactly, and the
// rest is computed in float32, as ONNX Runtime does.
#include "ops/quantized.hpp"

#include <algorithm>
#include <utility>

#include "ops/common.hpp"
#include "ops/conv.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;
constexpr DType kReal = DType::Float32;

/// The type is cast from this, which saturates.
Array rounded(const CallSite& site, const Array& steps, const Array& zero) {
  return site.build.binary(Binary::Add, site.build.unary(kernels::Unary::Round, steps), zero);
}

/// A standard operator, called on some of another's operands.
struct Inner {
  Inner(const OpDef& definition, const OpCall& outer, const std::vector<size_t>& inputs)
      : op(definition), call{attrs} {
    for (const AttrSpec& spec : op.attrs) {
      if (const Attribute* own = outer.attrs.find(spec.name)) attrs.set(*own);
      if (spec.presence == AttrSpec::Default) attrs.imply(spec.name, spec.value);
    }
    for (const size_t i : inputs) {
      if (!outer.has(i)) fail("input {} is missing", i + 1);
      call.operands.push_back({true, {kReal, outer.type(i).shape}});
    }
    if (op.complete) op.complete(call, attrs);
  }

  Array apply(const CallSite& site, const Arrays& operands) const {
    const Types types{{operands[0].dtype(), site.results[0].shape}};
    return op.run.target<Lowered>()->lower({site.build, call, operands, types})[0];
  }

  const OpDef& op;
  Attrs attrs;
  OpCall call;
};

/// Where a scale or zero point that is a vector lies in factor `index`, and in the product.
std::pair<int64_t, int64_t> axesOf(const Inner& inner, size_t index, int64_t resultRank) {
  const int64_t rank = inner.call.type(index).rank();
  if (inner.op.name == "Conv") return {0, 1};
  const bool swapped = inner.attrs.has("transB") && inner.attrs.integer("transB") != 0;
  return index == 0 ? std::pair(rank - 2, resultRank - 2)
                    : std::pair(rank - (swapped ? 2 : 1), resultRank - 1);
}

/// The sums of the products of two operands less their zero points, in floats that hold them.
Array exactSums(const CallSite& site, Inner& inner, const std::vector<size_t>& inputs,
                const std::vector<size_t>& zeros) {
  plan::Builder& build = site.build;
  const auto centred = [&](size_t i, DType dtype) {
    const Array x = site.operand(inputs[i], dtype);
    return build.binary(Binary::Sub, x,
                        alongAxis(site, zeros[i], dtype, axesOf(inner, i, 0).first, x.rank()));
  };
  const Array& weight = site.operands[inputs[1]];
  DType dtype = DType::Float64;
  if (inner.op.name != "Conv") {
    if (inner.attrs.has("alpha")) inner.attrs.set("alpha", 1.0F);
    return inner.apply(site, {centred(0, dtype), centred(1, dtype)});
  }
  if (weight.isConstant() && site.operand(zeros[1]).isConstant()) {
    const auto bounds =
        plan::sumBounds(build.tensor(centred(1, kReal)), weight.shape[0], -UINT8_MAX, UINT8_MAX);
    if (std::all_of(bounds.begin(), bounds.end(), [](auto b) { return b.second <= 1 << 24; }))
      dtype = kReal;
  }
  return build.conv(centred(0, dtype), {.weight = centred(1, dtype),
                                        .groups = inner.attrs.integer("group"),
                                        .axes = convAxes(inner.call, site.shape(), false),
                                        .exact = true});
}

Arrays lowerQProduct(const CallSite& site, const QOperator& form, Inner& inner) {
  plan::Builder& build = site.build;
  const size_t x = form.inputs[0];
  const size_t w = form.inputs[1];
  Array y = exactSums(site, inner, form.inputs, {x + 2, w + 2});
  const auto inResult = [&](size_t index, size_t factor, DType dtype) {
    return alongAxis(site, index, dtype, axesOf(inner, factor, y.rank()).second, y.rank());
  };
  if (form.bias > 0 && site.operand(form.bias)) {
    y = build.binary(Binary::Add, build.cast(y, DType::Float64),
                     inResult(form.bias, 1, DType::Float64));
  }
  Array scale = build.binary(Binary::Mul, inResult(x + 1, 0, kReal), inResult(w + 1, 1, kReal));
  if (site.call.attrs.has("alpha"))
    scale = build.binary(Binary::Mul, scale, Array::scalar(kReal, site.call.attrs.real("alpha")));
  const bool quantizes = site.call.has(form.scale);
  if (quantizes) scale = build.binary(Binary::Div, scale, inResult(form.scale, 0, kReal));
  y = build.binary(Binary::Mul, build.cast(y, kReal), scale);
  return site.finish(quantizes ? rounded(site, y, inResult(form.scale + 1, 0, kReal)) : y);
}

Arrays lowerQOperator(const CallSite& site, const QOperator& form, const Inner& inner) {
  plan::Builder& build = site.build;
  const auto number = [&](size_t index) { return alongAxis(site, index, kReal, 0, 0); };
  Arrays reals;
  for (const size_t i : form.inputs) {
    reals.push_back(build.binary(Binary::Mul,
                                 build.binary(Binary::Sub, site.operand(i, kReal), number(i + 2)),
                                 number(i + 1)));
  }
  const Array steps = build.binary(Binary::Div, inner.apply(site, reals), number(form.scale));
  return site.finish(rounded(site, steps, number(form.scale + 1)));
}

/// The attributes of `standard` that are ONNX's.
std::vector<AttrSpec> attributesLike(const OpDef& standard, std::vector<AttrSpec> specs = {}) {
  for (AttrSpec spec : standard.attrs) {
    if (std::exchange(spec.since, 0) != kCerasOnly) specs.push_back(spec);
  }
  return specs;
}

OpDef defineQOperator(const OpRegistry& registry, std::string_view name, std::string_view domain,
                      std::vector<AttrSpec> own) {
  const QOperator usual = *QOperator::of(name, 5);
  const auto standard = std::make_shared<OpDef>(*registry.find(usual.standard, 13));
  const bool product = static_cast<bool>(standard->macsPerElement);
  OpDef op{.name = std::string(name),
           .domain = std::string(domain),
           .since = 10,
           .attrs = attributesLike(*standard, std::move(own)),
           .traits = OpDef::Pinned};
  op.operands.resize(std::max({usual.scale + 2, usual.bias + 1, usual.inputs.back() + 3}),
                     optionalOperand("x"));
  if (usual.standard == "Concat")
    op.operands.back() = {"x", OperandSpec::Any, OperandSpec::Variadic};
  op.accepts = [=](const Attrs& attrs) {
    const bool planar = !attrs.has("channels_last") || attrs.integer("channels_last") == 0;
    // Before opset 13 a Softmax spans several axes, unless it starts at the last.
    const bool single =
        !attrs.has("opset") || attrs.integer("opset") >= 13 || attrs.integer("axis") == -1;
    return planar && single && (!standard->accepts || standard->accepts(attrs));
  };
  op.infer = [=](const OpCall& call) -> Types {
    const QOperator form = *QOperator::of(name, call.operands.size());
    const Inner inner(*standard, call, form.inputs);
    const DType dtype = !call.has(form.scale)      ? kReal
                        : call.has(form.scale + 1) ? call.type(form.scale + 1).dtype
                                                   : call.type(form.inputs[0]).dtype;
    return {{dtype, standard->infer(inner.call)[0].shape}};
  };
  op.run = Lowered{[=](const CallSite& site) {
    const QOperator form = *QOperator::of(name, site.operands.size());
    Inner inner(*standard, site.call, form.inputs);
    return product ? lowerQProduct(site, form, inner) : lowerQOperator(site, form, inner);
  }};
  if (product) {
    op.macsPerElement = [=](const OpCall& call, const Types& results) {
      return standard->macsPerElement(Inner(*standard, call, usual.inputs).call, results);
    };
  }
  return op;
}

/// ConvInteger and MatMulInteger.
OpDef defineIntegerProduct(const OpRegistry& registry, const std::string& name) {
  const auto standard = std::make_shared<OpDef>(*registry.find(name, 13));
  return {.name = name + "Integer",
          .since = 10,
          .operands = {operand("x"), operand("weight"), optionalOperand("x_zero_point"),
                       optionalOperand("weight_zero_point")},
          .attrs = attributesLike(*standard),
          .traits = OpDef::Pinned,
          .infer = [=](const OpCall& call) -> Types {
            return {{DType::Int32, standard->infer(Inner(*standard, call, {0, 1}).call)[0].shape}};
          },
          .run = Lowered{[=](const CallSite& site) {
            Inner inner(*standard, site.call, {0, 1});
            return site.finish(exactSums(site, inner, {0, 1}, {2, 3}));
          }},
          .macsPerElement =
              [=](const OpCall& call, const Types& results) {
                return standard->macsPerElement(Inner(*standard, call, {0, 1}).call, results);
              }};
}

Arrays lowerDynamicQuantization(const CallSite& site) {
  plan::Builder& build = site.build;
  const Array x = site.operand(0, kReal);
  const Array zero = Array::scalar(kReal, 0);
  const auto extreme = [&](kernels::Reduce::Operation reduction, Binary::Operation operation) {
    return build.binary(operation, zero,
                        build.reshape(build.reduce(reduction, x, indexRange(x.rank())), {}));
  };
  const Array low = extreme(kernels::Reduce::Min, Binary::Min);
  const Array span = build.binary(Binary::Sub, extreme(kernels::Reduce::Max, Binary::Max), low);
  const Array scale = build.choose(span, build.binary(Binary::Div, span, Array::scalar(kReal, 255)),
                                   Array::scalar(kReal, 1));
  const Array point =
      rounded(site, build.unary(kernels::Unary::Neg, build.binary(Binary::Div, low, scale)), zero);
  Arrays results{
      build.cast(rounded(site, build.binary(Binary::Div, x, scale), point), DType::UInt8), scale,
      build.cast(point, DType::UInt8)};
  results.resize(site.results.size());
  return results;
}

}  // namespace

std::optional<QOperator> QOperator::of(std::string_view name, size_t operands) {
  static const std::vector<QOperator> forms{
      {"QLinearConv", "Conv", {0, 3}, 6, 8},
      {"QLinearMatMul", "MatMul", {0, 3}, 6},
      {"QGemm", "Gemm", {0, 3}, 7, 6},
      {"QLinearAdd", "Add", {0, 3}, 6},
      {"QLinearMul", "Mul", {0, 3}, 6},
      {"QLinearSigmoid", "Sigmoid", {0}, 3},
      {"QLinearLeakyRelu", "LeakyRelu", {0}, 3},
      {"QLinearSoftmax", "Softmax", {0}, 3},
      {"QLinearAveragePool", "AveragePool", {0}, 3},
      {"QLinearGlobalAveragePool", "GlobalAveragePool", {0}, 3},
      {"QLinearConcat", "Concat", {2}, 0}};
  for (QOperator form : forms) {
    if (form.name != name) continue;
    while (form.standard == "Concat" && form.inputs.back() + 3 < operands)
      form.inputs.push_back(form.inputs.back() + 3);
    return form;
  }
  return std::nullopt;
}

Array alongAxis(const CallSite& site, size_t index, DType dtype, int64_t axis, int64_t rank) {
  const Array numbers = site.operand(index) ? site.operand(index, dtype) : Array::scalar(dtype, 0);
  if (numbers.size() == 1) return site.build.reshape(numbers, {});
  if (numbers.rank() > 1 || axis < 0 || axis >= rank)
    fail<Unsupported>("there is no kernel for input {} as {}", index + 1, numbers.type().str());
  Ints aligned(rank, 1);
  aligned[axis] = numbers.size();
  return site.build.reshape(numbers, aligned);
}

void addQuantizedOperators(OpRegistry& registry) {
  const AttrSpec layout = intAttr("channels_last", 0);
  for (const char* name : {"QLinearConv", "QLinearMatMul"})
    registry.add(defineQOperator(registry, name, "", {}));
  for (const char* name :
       {"QGemm", "QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearConcat"})
    registry.add(defineQOperator(registry, name, kRuntimeDomain, {}));
  for (const char* name : {"QLinearAveragePool", "QLinearGlobalAveragePool"})
    registry.add(defineQOperator(registry, name, kRuntimeDomain, {layout}));
  registry.add(defineQOperator(registry, "QLinearSoftmax", kRuntimeDomain, {intAttr("opset", 13)}));
  registry.add(defineIntegerProduct(registry, "Conv"));
  registry.add(defineIntegerProduct(registry, "MatMul"));
  registry.add({.name = "DynamicQuantizeLinear",
                .since = 11,
                .operands = {operand("x")},
                .maxOutputs = 3,
                .traits = OpDef::Pinned,
                .infer = [](const OpCall& call) -> Types {
                  return {{DType::UInt8, call.type(0).shape},
                          TensorType::of(kReal, {}),
                          TensorType::of(DType::UInt8, {})};
                },
                .run = Lowered{lowerDynamicQuantization}});
}

}  // namespace ceras::ops
