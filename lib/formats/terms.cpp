#include "formats/terms.hpp"

#include <algorithm>
#include <utility>

#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras {
namespace {

Ints inverseOf(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

/// The operand of a Reshape that does what this Transpose would, if it moves only axes of size 1.
std::optional<Ints> asReshape(const TensorType& type, const Ints& permutation) {
  Ints shape;
  int64_t last = -1;
  for (const int64_t axis : permutation) {
    if (type.dim(axis).is(0)) return std::nullopt;  // To Reshape, 0 means "as before".
    if (!type.dim(axis).is(1) && std::exchange(last, axis) > axis) return std::nullopt;
    shape.push_back(type.dim(axis).known()      ? type.dim(axis).value()
                    : axis == std::ssize(shape) ? 0
                                                : -1);
  }
  return std::count(shape.begin(), shape.end(), -1) <= 1 ? std::optional(shape) : std::nullopt;
}

}  // namespace

int64_t Term::axisOf(int64_t logical) const {
  return inverseOf(layout)[ops::normalizeAxis(logical, rank())];
}

Term Term::without(const Ints& logical, const Value* other) const {
  Term y{other, layout};
  std::erase_if(y.layout, [&](int64_t axis) { return ops::contains(logical, axis); });
  for (int64_t& axis : y.layout)
    axis -=
        std::count_if(logical.begin(), logical.end(), [&](int64_t gone) { return gone < axis; });
  return y;
}

Ints channelsFirst(int64_t rank) { return inverseOf(plan::channelsLast(rank)); }

void TermBuilder::beginLayer(std::string name, bool givesName) {
  layer_ = std::move(name);
  nameIsTaken_ = !givesName;
}

const Value* TermBuilder::constant(const Tensor& tensor, const std::string& role) {
  const std::string name = layer_ + "/" + role;
  const Value*& known = constants_[name];  // A layer that is called twice has one set of weights.
  if (!known || known->constant() != tensor) known = model_.graph.addWeight(name, tensor);
  return known;
}

const Value* TermBuilder::named(const std::string& name, const OpDef& op, const Values& operands,
                                Attrs attrs, size_t result) {
  GraphNode& node = model_.graph.addNode(name, op.name, op.domain, result + 1);
  for (size_t i = 0; i <= result; ++i) node.result(i)->rename(name);
  defineNode(model_.graph, node, op, std::move(attrs), operands, model_.opset());
  inferNode(model_.graph, node);
  return node.output(result);
}

const Value* TermBuilder::add(const OpDef& op, const Values& operands, Attrs attrs) {
  return named(std::exchange(nameIsTaken_, true) ? layer_ + "/" + op.name : layer_, op, operands,
               std::move(attrs));
}

const Value* TermBuilder::add(const std::string& type, const Values& operands, Attrs attrs) {
  return add(*model_.ops->find(type, model_.opset()), operands, std::move(attrs));
}

const Value* TermBuilder::move(const std::string& type, const Values& operands, Attrs attrs,
                               size_t result) {
  return named(layer_ + "/" + type, *model_.ops->find(type, model_.opset()), operands,
               std::move(attrs), result);
}

Term TermBuilder::map(const std::string& type, const Term& x, Values rest, Attrs attrs) {
  rest.insert(rest.begin(), x.value);
  return x.with(add(type, rest, std::move(attrs)));
}

Tensor TermBuilder::alignedWith(const Term& x, const Tensor& tensor) {
  if (tensor.rank() > x.rank())
    fail("{} does not fit an input of rank {}", tensor.type().str(), x.rank());
  if (tensor.size() == 1) return tensor.reshaped({});
  Ints shape = tensor.shape();
  shape.insert(shape.begin(), x.rank() - tensor.rank(), 1);
  plan::Builder build;
  plan::Array array = plan::Array::of(tensor.reshaped(shape)).transposed(x.layout);
  if (!x.columns.empty() && shape[1] > 1) {
    if (shape[1] != std::ssize(x.columns)) fail("{} does not fit its input", tensor.type().str());
    array = build.take(array, 1, plan::Array::of(Tensor::ofInts(x.columns)));
  }
  return build.tensor(array);
}

Term TermBuilder::unscrambled(const Term& x) {
  if (x.columns.empty()) return x;
  if (x.unflattened) return {move("Flatten", {plain(*x.unflattened).value}), x.layout};
  return {move("Gather", {x.value, ints(inverseOf(x.columns), "columns")}, {{"axis", int64_t{1}}}),
          x.layout};
}

Term TermBuilder::inLayout(const Term& scrambled, const Ints& layout) {
  Term x = unscrambled(scrambled);
  if (x.rank() != std::ssize(layout))
    fail("its input has rank {}, not {}", x.rank(), layout.size());
  if (x.layout == layout) return x;
  Ints permutation;
  for (const int64_t logical : layout) permutation.push_back(x.axisOf(logical));
  const Value*& moved = moved_[{x.value, permutation}];
  if (!moved) {
    if (const auto shape = asReshape(x.value->type(), permutation))
      moved = move("Reshape", {x.value, ints(*shape, "shape")});
    else
      moved = move("Transpose", {x.value}, {{"perm", permutation}});
    moved_[{moved, inverseOf(permutation)}] = x.value;
  }
  return {moved, layout};
}

Term TermBuilder::plain(const Term& x) { return inLayout(x, plan::rowMajor(x.rank())); }

Term TermBuilder::squeezed(const Term& x, const Ints& logical) {
  if (logical.empty()) return x;
  const Term y = unscrambled(x);
  Ints axes;
  for (const int64_t axis : logical) axes.push_back(y.axisOf(axis));
  return y.without(ops::normalizeAxes(logical, y.rank()),
                   add("Squeeze", {y.value, ints(axes, "dropped")}));
}

Term TermBuilder::unsqueezed(const Term& x, const Ints& logical) {
  if (logical.empty()) return x;
  const int64_t rank = x.rank() + std::ssize(logical);
  if (rank > kMaxRank) fail("its result has more than {} axes", kMaxRank);
  Ints added = ops::normalizeAxes(logical, rank);
  std::sort(added.begin(), added.end());
  Term y = unscrambled(x);
  for (const int64_t axis : added) {
    // A new last axis is most often an image's one channel. Any other follows its neighbour.
    const int64_t at = axis == 0 ? 0 : axis == rank - 1 ? 1 : y.axisOf(axis - 1) + 1;
    for (int64_t& other : y.layout) other += other >= axis ? 1 : 0;
    y.layout.insert(y.layout.begin() + at, axis);
  }
  for (int64_t& axis : added) axis = y.axisOf(axis);
  return y.with(add("Unsqueeze", {y.value, ints(added, "added")}));
}

void TermBuilder::align(Terms& terms, int64_t at) {
  const auto weight = [](const Term& x) {
    int64_t longAxes = 0;
    for (const Dim& dim : *x.value->type().shape) longAxes += dim.is(1) ? 0 : 1;
    return std::tuple(x.rank(), longAxes, x.layout != plan::rowMajor(x.rank()));
  };
  const Term leader =
      *std::max_element(terms.begin(), terms.end(),
                        [&](const Term& a, const Term& b) { return weight(a) < weight(b); });
  const auto agrees = [&](const Term& x) {
    return x.layout == leader.layout && x.columns == leader.columns;
  };
  if (std::all_of(terms.begin(), terms.end(), agrees)) return;
  for (Term& x : terms) {
    if (const int64_t missing = leader.rank() - x.rank(); missing > 0) {
      x = unscrambled(x);
      x.value = move("Unsqueeze", {x.value, ints(ops::offsets(missing, 1, x.rank()), "axes")});
      const int64_t first = std::min(at, x.rank());
      for (int64_t& logical : x.layout) logical += logical >= first ? missing : 0;
      for (int64_t i = 0; i < missing; ++i) x.layout.push_back(first + i);
    }
    x = inLayout(x, leader.layout);
  }
}

}  // namespace ceras
