// Dense, the merging layers, and arithmetic operations.
#include <algorithm>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// On an image it is a 1x1 convolution. After a Flatten, its rows follow the columns.
Term dense(Call& call) {
  TermBuilder& build = call.build;
  Term x = call.input();
  const int64_t units = call.config.integer("units", 0);
  const int64_t inputs = call.size(-1);
  Tensor kernel = call.weight({inputs, units});
  const Value* bias =
      call.config.flag("use_bias", true) ? build.constant(call.weight({units}), "bias") : nullptr;
  const bool onImage = x.rank() > 2 && x.rank() <= 5 && x.axisOf(-1) == 1;
  if (!onImage && x.axisOf(-1) != x.rank() - 1) x = build.plain(x);
  if (!onImage && x.rank() != 2) {
    const Term product = build.map("MatMul", x, {build.constant(kernel, "kernel")});
    return call.activated(bias ? build.map("Add", product, {bias}) : product);
  }
  kernel = ops::transposed(kernel, {1, 0});
  if (!x.columns.empty()) kernel = TermBuilder::alignedWith(x, kernel);
  Ints shape{units, inputs};
  shape.resize(x.rank(), 1);
  Values operands{x.value, build.constant(kernel.reshaped(shape), "kernel")};
  if (bias) operands.push_back(bias);
  const Value* y =
      onImage ? build.add("Conv", operands) : build.add("Gemm", operands, {{"transB", int64_t{1}}});
  return call.activated({y, x.layout});
}

/// A layer takes a list, and adds missing axes after the batch. An operation takes two arguments,
/// either of which may be a constant, and broadcasts as NumPy does.
Term combine(Call& call, const std::string& type) {
  Terms terms;
  for (const Argument& argument : call.arguments) {
    if (!argument.constant) terms.push_back(argument.term);
  }
  const bool takesMany = call.listed && type != "Sub";
  if (terms.empty() || (!takesMany && call.arguments.size() != 2))
    fail("it takes two inputs, not {}", call.arguments.size());
  call.build.align(terms, call.listed ? 1 : 0);
  const Value* result = nullptr;
  auto term = terms.begin();
  for (const Argument& argument : call.arguments) {
    const Value* next = argument.constant
                            ? call.build.constantFor(terms[0], argument.constant, "constant")
                            : (term++)->value;
    result = result ? call.build.add(type, {result, next}) : next;
  }
  return terms[0].with(result);
}

Term average(Call& call) {
  if (!call.listed) fail("only the layer of this name is supported, and not the operation");
  const Term sum = combine(call, "Add");
  return call.build.map("Div", sum,
                        {call.build.scalar(static_cast<double>(call.arguments.size()))});
}

/// Flattened images keep their columns as they are.
Term concatenate(Call& call) {
  Terms terms = call.inputs();
  const int64_t axis = ops::normalizeAxis(call.config.integer("axis", -1), terms[0].rank());
  const auto isRow = [](const Term& x) { return x.layout == Ints{0, 1} && x.dim(1).known(); };
  const auto isScrambled = [](const Term& x) { return !x.columns.empty(); };
  Ints columns;
  if (axis == 1 && std::all_of(terms.begin(), terms.end(), isRow) &&
      std::any_of(terms.begin(), terms.end(), isScrambled)) {
    for (const Term& x : terms) {
      const int64_t first = std::ssize(columns);
      for (const int64_t column : isScrambled(x) ? x.columns : ops::indexRange(x.dim(1).value()))
        columns.push_back(first + column);
    }
  } else {
    for (Term& x : terms) x = call.build.unscrambled(x);
    call.build.align(terms, 1);
  }
  Values operands;
  for (const Term& x : terms) operands.push_back(x.value);
  return {call.build.add("Concat", operands, {{"axis", terms[0].axisOf(axis)}}), terms[0].layout,
          columns};
}

Term reduce(Call& call, const std::string& type) {
  if (call.config.find("initial")) fail("'initial' is not supported");
  Term x = call.build.unscrambled(call.input());
  const Ints logical =
      ops::normalizeAxes(call.config.ints("axis", ops::indexRange(x.rank())), x.rank());
  if (logical.empty()) return x;
  const bool keeps = call.config.flag("keepdims", false);
  Ints axes;
  for (const int64_t axis : logical) axes.push_back(x.axisOf(axis));
  const Value* y = call.build.add(type, {x.value, call.build.ints(axes, "axes")},
                                  {{"keepdims", int64_t{keeps ? 1 : 0}}});
  return keeps ? x.with(y) : x.without(logical, y);
}

using Names = std::map<std::string, std::string>;

}  // namespace

void addArithmetic(Translations& table) {
  table["Dense"] = dense;
  table["Average"] = average;
  table["Concatenate"] = table["concat"] = concatenate;
  for (const auto& entry : Names{{"Add", "Add"},
                                 {"Subtract", "Sub"},
                                 {"Multiply", "Mul"},
                                 {"Divide", "Div"},
                                 {"TrueDivide", "Div"},
                                 {"Maximum", "Max"},
                                 {"Minimum", "Min"},
                                 {"Power", "Pow"},
                                 {"__operators__.add", "Add"},
                                 {"math.add", "Add"},
                                 {"math.subtract", "Sub"},
                                 {"math.multiply", "Mul"},
                                 {"math.truediv", "Div"},
                                 {"math.divide", "Div"},
                                 {"math.maximum", "Max"},
                                 {"math.minimum", "Min"}})
    table[entry.first] = [type = entry.second](Call& call) { return combine(call, type); };
  for (const auto& entry : Names{{"Negative", "Neg"},
                                 {"Abs", "Abs"},
                                 {"Absolute", "Abs"},
                                 {"Exp", "Exp"},
                                 {"Log", "Log"},
                                 {"Sqrt", "Sqrt"}})
    table[entry.first] = [type = entry.second](Call& call) {
      return call.build.map(type, call.input());
    };
  for (const char* name : {"Mean", "Sum", "Max", "Min"})
    table[name] = [name](Call& call) { return reduce(call, std::string("Reduce") + name); };
  table["Cast"] = table["cast"] = [](Call& call) {
    return call.cast(call.input(), parseDType(call.config.at("dtype").text()));
  };
  table["Square"] = [](Call& call) {
    return call.build.map("Mul", call.input(), {call.input().value});
  };
  table["Clip"] = [](Call& call) {
    const auto bound = [&](const char* key) {
      return call.config.find(key) ? call.build.scalar(call.config.real(key, 0)) : nullptr;
    };
    return call.build.map("Clip", call.input(), {bound("x_min"), bound("x_max")});
  };
}

}  // namespace ceras::keras
