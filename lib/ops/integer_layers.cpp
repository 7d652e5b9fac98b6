// The integer layers. With x an input less its zero point, and out() as in kernels/rounding.hpp:
//
//   IntConv, IntConvTranspose, IntDense   out((bias + sum(x * weight)) * multiplier)
//   IntAdd                                out(x0 * multiplier0 + x1 * multiplier1)
//     or with three multipliers           out((round(x0 * ...) + round(x1 * ...)) * multiplier2)
//   IntMul                                out(x0 * x1 * multiplier)
//   IntMean, IntAveragePool               out(sum(x) * multiplier)
//   IntRescale                            out(x * multiplier)
//   IntTable                              table[q - lowest]
#include <algorithm>
#include <utility>

#include "ops/common.hpp"
#include "ops/conv.hpp"
#include "ops/integer_schema.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;
using Scaling = plan::Builder::Scaling;

/// The type of a result of this shape, for a layer that lists its multipliers.
Types listedResult(const OpCall& call, std::optional<Shape> shape, size_t multipliers = 1,
                   size_t shifts = 1) {
  expectIntegers(call, call.operands.size());
  const Scaling scaling = scalingOf(call);
  if (scaling.multipliers.size() != multipliers || scaling.shifts.size() != shifts)
    fail("it must have {} and {}", counted(multipliers, "multiplier"),
         shifts == 1 ? "one shift" : counted(shifts, "shift"));
  return {{Grid::of(call.attrs).dtype(), std::move(shape)}};
}

int64_t zeroOf(const CallSite& site) { return Grid::ofInput(site.call.attrs, 0).zero; }

enum class Product { Conv, ConvTranspose, Dense };

Types inferProduct(const OpCall& call, Product kind) {
  expectIntegers(call, 1);
  if (call.type(1).dtype != DType::Int8 && call.type(1).dtype != DType::Int16)
    fail("the weight must be int8 or int16, but is {}", call.type(1).str());
  std::optional<Shape> shape = call.type(0).shape;
  Dim outputs = call.type(1).dim(0);
  if (kind == Product::Dense) {
    expectRank(call, 1, 2, "the weight");
    if (call.type(0).rank() == 0) fail("the input is a scalar");
    if (shape) unify(std::exchange(shape->back(), outputs), call.type(1).dim(1), "the inner sizes");
  } else {
    const TensorType y = inferConv(call, kind == Product::ConvTranspose)[0];
    shape = y.shape;
    outputs = y.dim(1);
  }
  for (const size_t i : {2, 3, 4}) {
    expectRank(call, i, 1, "each of the bias, the multipliers and the shifts");
    if (!isInteger(call.type(i).dtype)) fail("input {} must hold integers", i + 1);
    if (i == 2 || !call.type(i).dim(0).is(1))
      unify(outputs, call.type(i).dim(0), fmt::format("the outputs and input {}", i + 1));
  }
  if (call.value(1) && call.value(2) && call.value(3) && call.value(4)) {
    const Ints bits = worstCaseBits(weightByOutput(call, kind == Product::ConvTranspose),
                                    scalingOf(call).bias, Grid::ofInput(call.attrs, 0));
    const int64_t needed = *std::max_element(bits.begin(), bits.end());
    if (needed > call.attrs.integer("accumulator_bits"))
      fail("its accumulator can need {} bits, and 'accumulator_bits' is {}", needed,
           call.attrs.integer("accumulator_bits"));
  }
  return {{Grid::of(call.attrs).dtype(), shape}, {DType::Int64, shape}};
}

/// Nothing if the integer kernels do not serve it.
Array onIntegerKernels(const CallSite& site, Product kind, const Scaling& scaling) {
  plan::Builder& build = site.build;
  const Array& x = site.operands[0];
  const Array& weight = site.operands[1];
  if (!build.hasIntegerKernels() || kind == Product::ConvTranspose || site.results.size() > 1 ||
      x.size() == 0)
    return {};
  if (kind == Product::Conv) {
    return build.integerConv(
        x, zeroOf(site),
        {weight, {}, site.call.attrs.integer("group"), convAxes(site.call, site.shape(), false)},
        scaling);
  }
  const int64_t rows = x.size() / x.shape.back();
  const Array y = build.integerConv(
      build.reshape(x, {1, rows, x.shape.back()}).transposed({0, 2, 1}), zeroOf(site),
      {.weight = weight, .axes = {{{}, {}, {rows, rows}}}}, scaling);
  return y ? y.transposed({0, 2, 1}) : y;
}

Arrays lowerProduct(const CallSite& site, Product kind) {
  plan::Builder& build = site.build;
  const Scaling scaling = scalingOf(site.call);
  if (const Array y = onIntegerKernels(site, kind, scaling)) return site.finish(y);
  const bool transposed = kind == Product::ConvTranspose;
  const int64_t outputs = std::ssize(scaling.bias);
  const Array x =
      build.centred(site.operand(0), zeroOf(site), weightByOutput(site.call, transposed), outputs);
  const Array weight = site.operand(1, x.dtype());
  Array sums;
  if (kind == Product::Dense) {
    sums = build.matmul(x.rank() == 1 ? build.reshape(x, {1, x.size()}) : x,
                        weight.transposed({1, 0}));
    sums = build.reshape(sums, site.shape());
  } else {
    const plan::Builder::Filter filter{.weight = weight,
                                       .groups = site.call.attrs.integer("group"),
                                       .axes = convAxes(site.call, site.shape(), transposed),
                                       .exact = true};
    sums = transposed ? build.convTranspose(x, filter) : build.conv(x, filter);
  }
  const int64_t axis = kind == Product::Dense ? sums.rank() - 1 : 1;
  Arrays results{build.rescale(sums, axis, scaling)};
  if (site.results.size() == 1) return results;
  Ints along(sums.rank(), 1);
  along[axis] = outputs;
  results.push_back(build.binary(Binary::Add, build.cast(sums, DType::Int64),
                                 Array::of(Tensor::of(along, scaling.bias))));
  return results;
}

OpDef defineProduct(std::string name, Product kind, OpDef op) {
  std::erase_if(op.attrs, [](const AttrSpec& spec) { return spec.since == kCerasOnly; });
  op.attrs.push_back(requiredAttr("weight_bits", int64_t{}));
  op.attrs.push_back(requiredAttr("accumulator_bits", int64_t{}));
  op.name = std::move(name);
  op.operands = {operand("x"), operand("weight"), operand("bias"), operand("multipliers"),
                 operand("shifts")};
  op.attrs = integerAttributes(Reads | Gives | Rounds, op.attrs);
  op.maxOutputs = 2;
  op.infer = [=](const OpCall& call) { return inferProduct(call, kind); };
  op.run = Lowered{[=](const CallSite& site) { return lowerProduct(site, kind); }};
  return op;
}

bool isStaged(const OpCall& call, kernels::Combine::Operation operation) {
  return operation == kernels::Combine::Add && call.attrs.ints("multipliers").size() == 3;
}

OpDef defineCombination(std::string name, kernels::Combine::Operation operation) {
  return {.name = std::move(name),
          .operands = {operand("a"), withRole(OperandSpec::Data, operand("b"))},
          .attrs = integerAttributes(Reads | Gives | Rounds | Lists),
          .infer =
              [=](const OpCall& call) {
                const auto& [a, b] = std::tie(call.type(0).shape, call.type(1).shape);
                const auto shape = a && b ? std::optional(broadcast(*a, *b)) : std::nullopt;
                if (!isStaged(call, operation))
                  return listedResult(call, shape, operation == kernels::Combine::Add ? 2 : 1);
                const Ints& shifts = call.attrs.ints("shifts");
                if (shifts.size() == 3 && std::min(shifts[0], shifts[1]) < 1)
                  fail("the shifts of its terms must be positive");
                return listedResult(call, shape, 3, 3);
              },
          .run = Lowered{[=](const CallSite& site) {
            return site.finish(site.build.combine(
                isStaged(site.call, operation) ? kernels::Combine::StagedAdd : operation,
                site.operand(0), site.operand(1), site.call.attrs.ints("input_zero_points"),
                scalingOf(site.call)));
          }},
          .routes = broadcastAxes};
}

Tensor ones(const Ints& shape) { return broadcastTo(Tensor::scalar(DType::Int8, 1), shape); }

Types inferMean(const OpCall& call) {
  std::optional<Shape> shape = call.type(0).shape;
  if (shape && shape->size() < 3) fail("the input must be an image, but is {}", call.type(0).str());
  if (shape) std::fill(shape->begin() + 2, shape->end(), 1);
  return listedResult(call, shape);
}

Arrays lowerMean(const CallSite& site) {
  const Array& q = site.operands[0];
  const int64_t count = productOf(q.shape, 2, q.rank());
  Scaling scaling = scalingOf(site.call);
  scaling.bias = {-zeroOf(site) * count};
  const Array sums = count >> (32 - bitsOf(q.dtype())) == 0
                         ? site.build.total(q)
                         : site.build.reduce(kernels::Reduce::Sum, site.operand(0, DType::Float64),
                                             offsets(q.rank() - 2, 1, 2));
  return site.finish(site.build.rescale(sums, 0, scaling));
}

Types inferAverage(const OpCall& call) {
  const TensorType& x = call.type(0);
  const Ints& kernel = call.attrs.ints("kernel_shape");
  if (const Grid grid = Grid::of(call.attrs);
      call.attrs.has("origin") &&
      (grid != Grid::ofInput(call.attrs, 0) || call.attrs.integer("origin") < grid.lowest() ||
       call.attrs.integer("origin") > grid.highest()))
    fail("with an 'origin', its input and its result need one grid, which has that integer");
  Shape shape = slidShape(call.attrs, kernel, x, x.dim(1));
  return listedResult(call, std::move(shape),
                      call.attrs.ints("multipliers").size() == 1 ? 1 : product(kernel));
}

/// The taps that each window of an average divides by, in row-major order.
Ints tapsCounted(const kernels::Axes& axes, bool withPadding) {
  Ints counts{1};
  for (const kernels::Axis& axis : axes) {
    const int64_t first = withPadding ? -axis.padBegin : 0;
    const int64_t last = axis.in + (withPadding ? axis.padEnd : 0);
    Ints finer;
    for (const int64_t outer : counts) {
      for (int64_t at = 0; at < axis.out; ++at) {
        const Ints taps = offsets(axis.kernel, axis.dilation, at * axis.stride - axis.padBegin);
        finer.push_back(outer * std::count_if(taps.begin(), taps.end(), [&](int64_t tap) {
                          return tap >= first && tap < last;
                        }));
      }
    }
    counts = std::move(finer);
  }
  return counts;
}

Arrays lowerAverage(const CallSite& site) {
  plan::Builder& build = site.build;
  const Attrs& attrs = site.call.attrs;
  const Array& q = site.operands[0];
  Ints shape = attrs.ints("kernel_shape");
  const kernels::Axes axes =
      Window::read(attrs, shape, site.call.type(0)).axes(q.shape, site.shape());
  const Tensor window = ones(shape);
  shape.insert(shape.begin(), {q.shape[1], 1});
  plan::Builder::Filter filter{Array::of(ones(shape)), {}, q.shape[1], axes, {}, true};
  Scaling scaling = scalingOf(site.call);
  const int64_t zero = attrs.has("origin") ? attrs.integer("origin") : zeroOf(site);
  if (attrs.has("origin")) scaling.epilogue.zero = static_cast<int32_t>(zero);
  if (const Array y =
          scaling.multipliers.size() == 1 ? build.integerConv(q, zero, filter, scaling) : Array())
    return site.finish(y);
  const Array x = build.centred(q, zero, window, 1);
  filter.weight = build.cast(filter.weight, x.dtype());
  const Array sums = build.conv(x, filter);
  if (scaling.multipliers.size() == 1) return site.finish(build.rescale(sums, 0, scaling));
  Ints byPosition = tapsCounted(axes, attrs.integer("count_include_pad") != 0);
  for (int64_t& entry : byPosition) entry = scaling.multipliers[std::max<int64_t>(entry, 1) - 1];
  scaling.multipliers = byPosition;
  return site.finish(build.rescale(
      build.reshape(sums, {q.shape[0], q.shape[1], std::ssize(byPosition)}), 2, scaling));
}

Arrays lowerRescale(const CallSite& site) {
  Scaling scaling = scalingOf(site.call);
  scaling.multipliers.push_back(0);
  const Array& x = site.operands[0];
  return site.finish(site.build.combine(kernels::Combine::Add, x, x, {zeroOf(site), 0}, scaling));
}

Types inferTable(const OpCall& call) {
  expectIntegers(call, 1);
  const DType dtype = Grid::of(call.attrs).dtype();
  const TensorType table = TensorType::of(dtype, {-2 * Grid::ofInput(call.attrs, 0).lowest()});
  if (contradicts(table, call.type(1)))
    fail("the table must be {}, but is {}", table.str(), call.type(1).str());
  return {{dtype, call.type(0).shape}};
}

Arrays lowerQuantize(const CallSite& site) {
  return site.finish(site.build.quantize(site.operand(0), Grid::of(site.call.attrs).scale,
                                         epilogueOf(site.call.attrs)));
}

Arrays lowerDequantize(const CallSite& site) {
  const Grid grid = Grid::ofInput(site.call.attrs, 0);
  return site.finish(site.build.dequantize(site.operand(0), grid.scale, grid.zero));
}

}  // namespace

void addIntegerLayers(OpRegistry& registry) {
  const auto add = [&](OpDef op) { addIntegerLayer(registry, std::move(op)); };
  const auto standard = [&](std::string_view name) { return *registry.find(name, kLastOpset); };
  constexpr unsigned kAll = Reads | Gives | Rounds | Lists;
  add(defineProduct("IntConv", Product::Conv, standard("Conv")));
  add(defineProduct("IntConvTranspose", Product::ConvTranspose, standard("ConvTranspose")));
  add(defineProduct("IntDense", Product::Dense,
                    {.macsPerElement =
                         [](const OpCall& call, const Types&) {
                           return static_cast<double>(call.type(1).dim(1).value());
                         },
                     .routes =
                         [](const OpCall& call, const Types& results) {
                           return allAxesBut({call.type(0).rank() - 1}, call, results);
                         },
                     .linear = [](const Attrs&) { return LinearForm{LinearForm::Dense}; }}));
  add(defineCombination("IntAdd", kernels::Combine::Add));
  add(defineCombination("IntMul", kernels::Combine::Mul));
  add({.name = "IntMean",
       .operands = {operand("x")},
       .attrs = integerAttributes(kAll),
       .infer = inferMean,
       .run = Lowered{lowerMean},
       .routes = batchAndChannels});
  OpDef average = standard("AveragePool");
  average.name = "IntAveragePool";
  average.attrs = integerAttributes(kAll, average.attrs);
  average.attrs.push_back(optionalAttr("origin", int64_t{}));
  average.infer = inferAverage;
  average.run = Lowered{lowerAverage};
  add(average);
  add({.name = "IntRescale",
       .operands = {operand("x")},
       .attrs = integerAttributes(kAll),
       .infer = [](const OpCall& call) { return listedResult(call, call.type(0).shape); },
       .run = Lowered{lowerRescale}});
  add({.name = "IntTable",
       .operands = {operand("x"), operand("table")},
       .attrs = integerAttributes(Reads | Gives),
       .infer = inferTable,
       .run = Lowered{[](const CallSite& site) {
         return site.finish(site.build.lookup(site.operand(0), site.operand(1),
                                              Grid::ofInput(site.call.attrs, 0).lowest()));
       }}});
  add({.name = "Quantize",
       .operands = {operand("x")},
       .attrs =
           integerAttributes(Gives, {requiredAttr("min", int64_t{}), requiredAttr("max", int64_t{}),
                                     optionalAttr("rounding", std::string())}),
       .infer = [](const OpCall& call) -> Types {
         const kernels::Rounding ties = epilogueOf(call.attrs).rounding;
         if (ties != kernels::Rounding::HalfEven && ties != kernels::Rounding::HalfAway)
           fail("its 'rounding' must be half_even or half_away");
         return {{Grid::of(call.attrs).dtype(), call.type(0).shape}};
       },
       .run = Lowered{lowerQuantize}});
  add({.name = "Dequantize",
       .operands = {operand("x")},
       .attrs = integerAttributes(Reads, {textAttr("to", "float32")}),
       .infer = [](const OpCall& call) -> Types {
         expectIntegers(call, 1);
         return {{parseDType(call.attrs.text("to")), call.type(0).shape}};
       },
       .run = Lowered{lowerDequantize}});
}

}  // namespace ceras::ops
