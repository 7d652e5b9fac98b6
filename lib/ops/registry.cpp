#include "ops/common.hpp"

namespace ceras {
namespace {

bool serves(const OpDef& op, int64_t opset) {
  return opset >= kFirstOpset && opset <= op.until && (opset >= op.since || op.expand);
}

}  // namespace

OpRegistry OpRegistry::builtin() {
  OpRegistry registry;
  for (const auto add :
       {ops::addActivations,  ops::addBinary,         ops::addConstants,   ops::addConvolutions,
        ops::addCumulative,   ops::addGridSample,     ops::addIndexing,    ops::addMatrixProducts,
        ops::addMovement,     ops::addNormalizations, ops::addPools,       ops::addQonnx,
        ops::addQuantization, ops::addRecurrent,      ops::addReductions,  ops::addReshapes,
        ops::addResize,       ops::addSelections,     ops::addSliceAndPad, ops::addSparseConstant,
        ops::addUnary,        ops::addBoxes,          ops::addFrame,       ops::addTfliteLayers})
    add(registry);
  // These build on those above.
  ops::addIntegerLayers(registry);
  ops::addQuantizedOperators(registry);
  ops::addRuntimeFusions(registry);
  return registry;
}

void OpRegistry::add(OpDef op) {
  if (op.name.empty() || !op.infer) fail("operator '{}' needs a name and a shape rule", op.name);
  op.qualified = false;
  for (auto [entry, end] = byName_.equal_range(op.name); entry != end; ++entry) {
    const OpDef& other = ops_[entry->second];
    if (other.domain != op.domain && !other.qualified) op.qualified = true;
    if (other.domain == op.domain && other.since <= op.until && op.since <= other.until)
      fail("operator '{}' is registered twice", op.name);
  }
  byName_.emplace(op.name, ops_.size());
  ops_.push_back(std::move(op));
}

const OpDef* OpRegistry::find(std::string_view domain, std::string_view name, int64_t opset) const {
  for (auto [entry, end] = byName_.equal_range(name); entry != end; ++entry) {
    const OpDef& op = ops_[entry->second];
    if (op.domain == domain && serves(op, opset)) return &op;
  }
  return nullptr;
}

const OpDef* OpRegistry::find(std::string_view key, int64_t opset) const {
  for (auto [entry, end] = byName_.equal_range(key); entry != end; ++entry) {
    const OpDef& op = ops_[entry->second];
    if (!op.qualified && serves(op, opset)) return &op;
  }
  const size_t colons = key.rfind("::");
  return colons == std::string::npos ? nullptr
                                     : find(key.substr(0, colons), key.substr(colons + 2), opset);
}

}  // namespace ceras
