// Layers that give data another shape, or do nothing outside training.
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

Term reshape(Call& call) {
  TermBuilder& build = call.build;
  Term x = call.input().unflattened ? *call.input().unflattened : call.input();
  call.config.at("target_shape");
  Ints target = call.config.ints("target_shape", {});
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
  for (const char* name : {"ActivityRegularization", "AlphaDropout", "Dropout", "GaussianDropout",
                           "GaussianNoise", "Identity", "RandomBrightness", "RandomContrast",
                           "RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom",
                           "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"})
    table[name] = [](Call& call) { return call.input(); };
}

}  // namespace ceras::keras
