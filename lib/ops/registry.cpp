#include "ops/common.hpp"

namespace ceras {

OpRegistry OpRegistry::builtin() {
  OpRegistry registry;
  for (const auto add :
       {ops::addActivations, ops::addBinary, ops::addConstants, ops::addConvolutions,
        ops::addCumulative, ops::addGridSample, ops::addIndexing, ops::addMatrixProducts,
        ops::addMovement, ops::addNormalizations, ops::addPools, ops::addQuantization,
        ops::addReductions, ops::addReshapes, ops::addResize, ops::addSelections,
        ops::addSliceAndPad, ops::addSparseConstant, ops::addUnary})
    add(registry);
  return registry;
}

void OpRegistry::add(OpDef op) {
  if (op.name.empty() || !op.infer) fail("operator '{}' needs a name and a shape rule", op.name);
  for (auto [entry, end] = byName_.equal_range(op.name); entry != end; ++entry) {
    const OpDef& other = ops_[entry->second];
    if (other.since <= op.until && op.since <= other.until)
      fail("operator '{}' is registered twice", op.name);
  }
  byName_.emplace(op.name, ops_.size());
  ops_.push_back(std::move(op));
}

const OpDef* OpRegistry::find(std::string_view type, int64_t opset) const {
  if (opset < kFirstOpset) return nullptr;
  for (auto [entry, end] = byName_.equal_range(type); entry != end; ++entry) {
    const OpDef& op = ops_[entry->second];
    if (opset <= op.until && (opset >= op.since || op.expand)) return &op;
  }
  return nullptr;
}

}  // namespace ceras
