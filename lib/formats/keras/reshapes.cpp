// Layers and operations that give data another shape.
#include <algorithm>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// How the logical axes lie in the value, if the batch is first and all others have fixed sizes.
/// A batch of 2 stands for any.
std::optional<plan::Array> viewOf(const Term& x) {
  if (x.rank() == 0 || x.layout[0] != 0) return std::nullopt;
  Ints shape{2};
  for (int64_t axis = 1; axis < x.rank(); ++axis) {
    if (!x.dim(axis).known()) return std::nullopt;
    shape.push_back(x.dim(axis).value());
  }
  return plan::Builder::fresh(DType::Int64, shape, x.layout);
}

Term permuted(Term x, const Ints& logical) {
  if (std::ssize(logical) != x.rank())
    fail("it lists {} axes for an input of rank {}", logical.size(), x.rank());
  const Ints order = ops::normalizeAxes(logical, x.rank());
  for (int64_t& axis : x.layout) axis = std::find(order.begin(), order.end(), axis) - order.begin();
  return x;
}

/// Moves no data. The next layer learns the order of the columns instead.
Term flattened(TermBuilder& build, const Term& x) {
  constexpr int64_t kMostColumns = int64_t{1} << 24U;
  if (x.rank() == 2 && x.layout[0] == 0) return x;
  const auto view = viewOf(x);
  if (!view || view->size() > kMostColumns)
    return {build.add("Flatten", {build.plain(x).value}), {0, 1}};
  Term y{build.add("Flatten", {x.value}), {0, 1}};
  if (view->isDense(plan::rowMajor(x.rank()))) return y;
  Ints sample = view->shape;
  sample[0] = 1;
  y.columns = ops::transposed(Tensor::of(sample, ops::indexRange(view->size() / 2)), x.layout)
                  .values<int64_t>();
  y.unflattened = std::make_shared<const Term>(x);
  return y;
}

Term flatten(Call& call) {
  const Term& x = call.input();
  const bool reorders = !call.isChannelsLast() && x.rank() > 2;
  return flattened(call.build, reorders ? permuted(x, plan::channelsLast(x.rank())) : x);
}

/// `target` is the new shape of each sample.
Term reshapeSamples(TermBuilder& build, Term x, Ints target) {
  if (x.unflattened) x = Term(*x.unflattened);
  if (target.size() == 1) return flattened(build, x);
  x = build.unscrambled(x);
  target.insert(target.begin(), 2);
  std::optional<plan::Array> view = viewOf(x);
  if (view) {
    const auto open = std::find(target.begin(), target.end(), -1);
    if (open != target.end()) *open = 1;
    const int64_t known = elementCount(target);
    if (open != target.end() && known > 0) *open = view->size() / known;
    view = view->reshaped(target);
  }
  const Ints layout = view ? view->order() : plan::rowMajor(std::ssize(target));
  Ints shape;
  for (const int64_t axis : layout) shape.push_back(axis == 0 ? 0 : target[axis]);
  return {build.add("Reshape", {(view ? x : build.plain(x)).value, build.ints(shape, "shape")}),
          layout};
}

Ints shapeAt(const Call& call, std::string_view key) {
  call.config.at(key);
  return call.config.ints(key, {});
}

/// The operation, whose `target` has the batch axis too.
Term reshapeAll(Call& call, const Ints& target) {
  TermBuilder& build = call.build;
  const Term& x = call.input();
  if (ops::contains(target, 0)) fail("it cannot reshape to {}", listText(target));
  if (const auto view = viewOf(x); view && target.size() > 1) {
    const Ints sample(target.begin() + 1, target.end());
    const bool keepsBatch = ops::contains(sample, -1) ? x.dim(0).is(target[0])
                                                      : elementCount(sample) == view->size() / 2;
    if (keepsBatch && (target[0] == -1 || x.dim(0).is(target[0])))
      return reshapeSamples(build, x, sample);
  }
  return {build.add("Reshape", {build.plain(x).value, build.ints(target, "shape")}),
          plan::rowMajor(std::ssize(target))};
}

/// The layer and the operation of Keras 3 have one name.
Term reshape(Call& call) {
  return call.config.find("newshape")
             ? reshapeAll(call, shapeAt(call, "newshape"))
             : reshapeSamples(call.build, call.input(), shapeAt(call, "target_shape"));
}

Term squeeze(Call& call) {
  const Term& x = call.input();
  Ints axes = call.config.ints("axis", {});
  if (!axes.empty()) return call.build.squeezed(x, axes);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!x.dim(axis).known()) fail("without 'axis', the rank of its result depends on open sizes");
    if (x.dim(axis).is(1)) axes.push_back(axis);
  }
  return call.build.squeezed(x, axes);
}

Term expandDims(Call& call) { return call.build.unsqueezed(call.input(), shapeAt(call, "axis")); }

Term permute(Call& call) {
  Ints order = call.config.ints("dims", {});
  order.insert(order.begin(), 0);
  return permuted(call.build.unscrambled(call.input()), order);
}

Term transpose(Call& call) {
  const int64_t rank = call.input().rank();
  return permuted(call.build.unscrambled(call.input()),
                  call.config.ints("axes", ops::offsets(rank, -1, rank - 1)));
}

}  // namespace

void addReshapes(Translations& table) {
  table["Flatten"] = flatten;
  table["Reshape"] = reshape;
  table["Permute"] = permute;
  table["Transpose"] = transpose;
  table["reshape"] = [](Call& call) { return reshapeAll(call, shapeAt(call, "shape")); };
  table["Squeeze"] = table["compat.v1.squeeze"] = table["squeeze"] = squeeze;
  table["ExpandDims"] = table["expand_dims"] = expandDims;
  table["Identity"] = [](Call& call) { return call.input(); };
}

}  // namespace ceras::keras
