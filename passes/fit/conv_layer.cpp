#include "fit/conv_layer.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"

namespace ceras::fit {

Tensor scattered(const Tensor& source, const Ints& shape, const Ints& rows, const Ints& columns,
                 bool sketch) {
  if (Tensor blank = sketch ? rules::blankWeight(TensorType::of(source.dtype(), shape)) : Tensor())
    return blank;
  Tensor result = Tensor::allocate(source.dtype(), shape);
  auto* to = result.mutableData<std::byte>();
  std::fill_n(to, result.bytes().size(), std::byte{});
  const int64_t size = bitsOf(source.dtype()) / 8;
  struct Run {
    int64_t from;
    int64_t to;
    int64_t count;
  };
  std::vector<Run> runs;
  for (int64_t c = 0; c < std::ssize(columns); ++c) {
    if (columns[c] < 0) continue;
    if (c == 0 || columns[c - 1] < 0 || columns[c - 1] + 1 != columns[c])
      runs.push_back({c, columns[c], 0});
    ++runs.back().count;
  }
  for (size_t r = 0; r < rows.size(); ++r) {
    if (rows[r] < 0) continue;
    const std::byte* from = &source.bytes()[r * columns.size() * size];
    for (const Run& run : runs)
      std::copy_n(from + run.from * size, run.count * size, to + (rows[r] + run.to) * size);
  }
  return result;
}

std::optional<ConvLayer> ConvLayer::of(const Node& node, bool sketch) {
  const auto linear = analysis::LinearLayer::ofFloats(&node);
  const auto window =
      linear && linear->kind == LinearForm::Conv ? ops::Window::of(node) : std::nullopt;
  if (!window || !linear->isConstant()) return std::nullopt;
  const Tensor weight = linear->weightByOutput();
  if (!isFloat(weight.dtype()) || weight.size() == 0) return std::nullopt;
  const Node* reader = soleReader(node);
  return ConvLayer{*linear,
                   reader && ops::activationOf(*reader) ? reader : nullptr,
                   *window,
                   weight,
                   weight.shape()[0],
                   weight.shape()[1],
                   product(window->kernel),
                   sketch};
}

std::string ConvLayer::nameOf(const Node& layer, int64_t part) {
  return part == 0 ? layer.name() : fmt::format("{}/part{}", layer.name(), part + 1);
}

Patch::Ref ConvLayer::add(Patch& patch, Patch::Ref x, const Tensor& scatteredWeight,
                          const std::optional<Span>& biased, const ops::Window& newWindow,
                          int64_t newGroups, int64_t part) const {
  const std::string name = nameOf(*node, part);
  Patch::Refs operands{x, patch.constant(scatteredWeight, name + ".weight")};
  if (biased && node->input(2)) {
    operands.push_back(patch.constant(constantOf(node->input(2)).part(biased->first, biased->count),
                                      name + ".bias"));
  }
  Attrs attrs = node->attrs();
  newWindow.store(attrs);
  attrs.set("group", newGroups);
  return patch.add("Conv", operands, attrs, name);
}

Patch::Ref ConvLayer::activate(Patch& patch, Patch::Ref y, int64_t part) const {
  if (!activation) return y;
  return ops::addActivation(patch, ops::activationOf(*activation).value(), y,
                            nameOf(*activation, part));
}

Patch::Ref ConvLayer::slice(Patch& patch, Patch::Ref x, Ints axes, Ints starts, Ints ends,
                            Ints steps) const {
  Attrs attrs{{"axes", std::move(axes)}, {"starts", std::move(starts)}, {"ends", std::move(ends)}};
  if (!ops::allEqual(steps, 1)) attrs.set("steps", std::move(steps));
  return patch.add("Slice", {x}, attrs, node->name() + "/Slice");
}

Patch ConvLayer::sum(int64_t count, const std::function<Patch::Ref(Patch&, int64_t)>& term) const {
  Patch patch;
  Patch::Ref total = term(patch, 0);
  for (int64_t part = 1; part < count; ++part)
    total = patch.add("Add", {total, term(patch, part)}, {}, nameOf(*node, part) + "/Add");
  return patch.replace(node->output(), total);
}

RuleCode onConv(std::function<Rewrite(const ConvLayer&)> rewrite) {
  return [rewrite = std::move(rewrite)](const Node& node, bool sketch) {
    const auto conv = ConvLayer::of(node, sketch);
    return conv ? rewrite(*conv) : NoMatch();
  };
}

}  // namespace ceras::fit
