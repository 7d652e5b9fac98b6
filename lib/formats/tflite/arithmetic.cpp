// Sums, products, reductions and changes of type.
#include <algorithm>
#include <cmath>

#include "formats/tflite/call.hpp"
#include "ops/common.hpp"
#include "ops/tflite_scaling.hpp"

namespace ceras::tflite {
namespace {

using ops::tflite::Factor;

/// Both inputs in one layout. A constant takes that of the other.
Terms operandsOf(const Call& call) {
  Terms terms{call.input(0), call.input(1)};
  for (const size_t i : {1, 0}) {
    const Term& other = terms[1 - i];
    if (!terms[i].value->constant() || terms[i].rank() > other.rank()) continue;
    terms[i] = other.with(call.build.constantFor(other, call.constant(i), "operand"));
    return terms;
  }
  call.build.align(terms, 0);
  return terms;
}

void translateBinary(const Call& call, const std::string& type, bool hasActivation) {
  const Terms terms = operandsOf(call);
  const Fused activation = hasActivation ? call.fused(0) : Fused::None;
  if (!call.isInteger())
    return call.give(call.activated(call.build.map(type, terms[0], {terms[1].value}), activation));
  Attrs attrs = call.integerAttrs({0, 1}, activation);
  if (type == "Mul") {
    const double ratio = double{call.grid(0).scale} * call.grid(1).scale / attrs.real("scale");
    ops::tflite::scaleBy({Factor(ratio)}, attrs);
  } else if (type == "Add" || type == "Sub") {
    ops::tflite::scaleAdd(type == "Sub", attrs);
  } else {
    call.expectFloats();
  }
  call.give(call.build.map(type == "Mul" ? "IntMul" : "IntAdd", terms[0], {terms[1].value}, attrs));
}

void translatePRelu(const Call& call) {
  call.expectFloats();
  const Term x = call.input();
  call.give(call.build.map("PRelu", x, {call.build.constantFor(x, call.floats(1), "slope")}));
}

void translateSquaredDifference(const Call& call) {
  call.expectFloats();
  const Terms terms = operandsOf(call);
  const Term difference = call.build.map("Sub", terms[0], {terms[1].value});
  call.give(call.build.map("Mul", difference, {difference.value}));
}

void translateMatMul(const Call& call) {
  call.expectFloats();
  const auto operandAt = [&](int index) {
    Term x = call.build.plain(call.input(index));
    if (isQuantized(call.info(index))) x.value = call.build.constant(call.floats(index), "weight");
    if (x.rank() < 2) fail("its inputs must be matrices");
    Ints order = x.layout;
    if (call.options.flag(index)) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
    return call.build.inLayout(x, order).value;
  };
  const Value* a = operandAt(0);
  const Value* y = call.build.add("MatMul", {a, operandAt(1)});
  call.give({y, plan::rowMajor(y->type().rank())});
}

/// The axes that stay come first, and those that go become an image.
Term integerMean(const Call& call, const Term& x, const Ints& axes) {
  TermBuilder& build = call.build;
  Ints order = ops::indexRange(x.rank());
  const auto stays = [&](int64_t axis) { return !ops::contains(axes, axis); };
  const int64_t kept = std::stable_partition(order.begin(), order.end(), stays) - order.begin();
  const Value* image = build.inLayout(x, order).value;
  Ints shape = image->type().dims();
  const int64_t count = ops::productOf(shape, kept, x.rank());
  Attrs attrs = call.integerAttrs({0});
  ops::tflite::scaleMean(count, attrs);
  if (kept == 2 && x.rank() > 2) return {build.add("IntMean", {image}, attrs), order};
  image = build.move("Reshape",
                     {image, build.ints({1, ops::productOf(shape, 0, kept), count}, "image")});
  std::fill(shape.begin() + kept, shape.end(), 1);
  return {build.move("Reshape", {build.add("IntMean", {image}, attrs), build.ints(shape, "kept")}),
          order};
}

void translateReduction(const Call& call, const std::string& type) {
  TermBuilder& build = call.build;
  const Term x = call.input();
  std::set<int64_t> listed;
  for (const int64_t axis : call.ints(1)) listed.insert(ops::normalizeAxis(axis, x.rank()));
  const Ints axes(listed.begin(), listed.end());
  const bool isMean = type == "ReduceMean";
  if (isMean && call.isInteger()) {
    const Term y = integerMean(call, x, axes);
    return call.give(call.options.flag(0) ? y : build.squeezed(y, axes));
  }
  if (type == "ReduceSum" && call.isInteger()) call.expectFloats();
  Ints own = axes;
  for (int64_t& axis : own) axis = x.axisOf(axis);
  Term y = x;
  if (isMean && x.rank() == 4 && axes == Ints{1, 2})
    y = build.map("GlobalAveragePool", call.image());
  else if (!axes.empty())
    y = build.map(type, x, {}, {{"axes", own}});
  call.giveMoved(call.options.flag(0) ? y : build.squeezed(y, axes));
}

void translateSearch(const Call& call, const std::string& type) {
  const Term x = call.input();
  const int64_t axis = ops::normalizeAxis(call.integer(1), x.rank());
  const Value* y =
      call.build.add(type, {x.value}, {{"axis", x.axisOf(axis)}, {"keepdims", int64_t{0}}});
  const DType dtype = call.resultInfo().dtype;
  if (dtype != DType::Int64) y = call.build.add("Cast", {y}, {{"to", static_cast<int64_t>(dtype)}});
  call.give(x.without({axis}, y));
}

void translateL2Normalization(const Call& call) {
  call.expectFloats();
  TermBuilder& build = call.build;
  const Term x = call.input();
  const Term length = build.map("ReduceL2", x, {}, {{"axes", Ints{x.axisOf(-1)}}});
  call.give(build.map("Div", x, {build.map("Max", length, {build.scalar(1e-6)}).value}));
}

void translateQuantize(const Call& call) {
  const Term x = call.input();
  if (!call.isInteger()) {
    call.expectFloats();
    Attrs attrs = call.integerAttrs({});
    for (const char* key : {"input_scales", "input_zero_points", "input_bits"}) attrs.erase(key);
    attrs.set("rounding", std::string("half_away"));
    return call.give(call.build.map("Quantize", x, {}, attrs));
  }
  if (call.grid() == gridOf(call.resultInfo())) return call.give(x);
  Attrs attrs = call.integerAttrs({0});
  ops::tflite::scaleBy({Factor(double{call.grid().scale} / attrs.real("scale"))}, attrs);
  call.give(call.build.map("IntRescale", x, {}, attrs));
}

void translateDequantize(const Call& call) {
  const Term x = call.input();
  if (x.value->constant())
    return call.give({call.build.constant(call.floats(0), "floats"), plan::rowMajor(x.rank())});
  if (!call.isInteger())
    return call.give(call.build.map("Cast", x, {}, {{"to", static_cast<int64_t>(DType::Float32)}}));
  Attrs attrs;
  Grid::storeInputs({call.grid()}, attrs);
  call.give(call.build.map("Dequantize", x, {}, attrs));
}

void translateCast(const Call& call) {
  const TensorInfo to = call.resultInfo();
  const auto isOffset = [](const TensorInfo& own) {
    return own.dtype == DType::UInt8 && isQuantized(own);
  };
  Term y = call.input();
  if (isOffset(call.info(0))) y = call.build.map("Recentre", y);
  y = call.build.map("Cast", y, {}, {{"to", static_cast<int64_t>(to.dtype)}});
  call.give(isOffset(to) ? call.build.map("Recentre", y) : y);
}

}  // namespace

void addArithmetic(Translators& translators) {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& entry : Names{{"ADD", "Add"}, {"SUB", "Sub"}, {"MUL", "Mul"}, {"DIV", "Div"}})
    translators[entry.first] = [entry](const Call& call) {
      translateBinary(call, entry.second, true);
    };
  for (const auto& entry : Names{{"MAXIMUM", "Max"}, {"MINIMUM", "Min"}, {"POW", "Pow"}})
    translators[entry.first] = [entry](const Call& call) {
      translateBinary(call, entry.second, false);
    };
  for (const auto& entry : Names{{"MEAN", "ReduceMean"},
                                 {"SUM", "ReduceSum"},
                                 {"REDUCE_MAX", "ReduceMax"},
                                 {"REDUCE_MIN", "ReduceMin"}})
    translators[entry.first] = [entry](const Call& call) {
      translateReduction(call, entry.second);
    };
  for (const auto& entry : Names{{"ARG_MAX", "ArgMax"}, {"ARG_MIN", "ArgMin"}})
    translators[entry.first] = [entry](const Call& call) { translateSearch(call, entry.second); };
  translators.insert({{"PRELU", translatePRelu},
                      {"SQUARED_DIFFERENCE", translateSquaredDifference},
                      {"BATCH_MATMUL", translateMatMul},
                      {"L2_NORMALIZATION", translateL2Normalization},
                      {"QUANTIZE", translateQuantize},
                      {"DEQUANTIZE", translateDequantize},
                      {"CAST", translateCast}});
}

}  // namespace ceras::tflite
