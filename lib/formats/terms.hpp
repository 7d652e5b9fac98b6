// Builds the graph of a channels-last model. Each tensor is held in whatever layout it happens to
// have, and is moved only for a layer that needs another.
#pragma once

#include <map>

#include "ir/model.hpp"

namespace ceras {

/// A tensor of the source. "Logical" axes are those that the source sees.
struct Term {
  const Value* value = nullptr;
  /// Axis i of `value` is the logical axis layout[i].
  Ints layout;
  /// After a Flatten: column j of `value` is the logical column columns[j]. Empty if they agree.
  Ints columns;
  /// With `columns`, what was flattened, if nothing has happened since.
  std::shared_ptr<const Term> unflattened;

  int64_t rank() const { return std::ssize(layout); }
  /// The axis of `value` that holds a logical one, which may count from the end.
  int64_t axisOf(int64_t logical) const;
  Dim dim(int64_t logical) const { return value->type().dim(axisOf(logical)); }
  /// Another value in this layout.
  Term with(const Value* other) const { return {other, layout, columns}; }
  /// Another value in this layout, less some logical axes.
  Term without(const Ints& logical, const Value* other) const;
};
using Terms = std::vector<Term>;

/// The layout in which a channels-last image is NCHW.
Ints channelsFirst(int64_t rank);

class TermBuilder {
 public:
  explicit TermBuilder(Model& model) : model_(model) {}

  Model& model() const { return model_; }
  /// New nodes are named after this layer: the first by its name, and the others, or all if
  /// not `givesName`, with their type.
  void beginLayer(std::string name, bool givesName = true);

  const Value* constant(const Tensor& tensor, const std::string& role);
  const Value* ints(const Ints& values, const std::string& role) {
    return constant(Tensor::ofInts(values), role);
  }
  const Value* scalar(double value) {
    return constant(Tensor::scalar(DType::Float32, value), "constant");
  }
  const Value* add(const std::string& type, const Values& operands, Attrs attrs = {});
  const Value* add(const OpDef& op, const Values& operands, Attrs attrs);
  /// For nodes that only help to move data, which do not take the layer's own name. It gives that
  /// one of their results.
  const Value* move(const std::string& type, const Values& operands, Attrs attrs = {},
                    size_t result = 0);

  /// An element-wise layer on `x` and these further operands.
  Term map(const std::string& type, const Term& x, Values rest = {}, Attrs attrs = {});
  /// `tensor`, which broadcasts against the logical `x`, in the layout of `x`.
  static Tensor alignedWith(const Term& x, const Tensor& tensor);
  const Value* constantFor(const Term& x, const Tensor& tensor, const std::string& role) {
    return constant(alignedWith(x, tensor), role);
  }

  Term inLayout(const Term& scrambled, const Ints& layout);
  /// As the source sees it.
  Term plain(const Term& x);
  /// In any layout, but with its columns in order.
  Term unscrambled(const Term& x);
  /// Drops logical axes of size 1.
  Term squeezed(const Term& x, const Ints& logical);
  /// Adds axes of size 1, at these logical axes of the result.
  Term unsqueezed(const Term& x, const Ints& logical);
  /// Brings terms to one rank and one layout. Axes are added before the logical axis `at`.
  void align(Terms& terms, int64_t at);

 private:
  const Value* named(const std::string& name, const OpDef& op, const Values& operands, Attrs attrs,
                     size_t result = 0);

  Model& model_;
  std::string layer_;
  bool nameIsTaken_ = false;
  std::map<std::string, const Value*> constants_;
  /// Values that hold the same tensor in other layouts, by value and permutation.
  std::map<std::pair<const Value*, Ints>, const Value*> moved_;
};

}  // namespace ceras
