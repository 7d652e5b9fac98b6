#include "analysis/filters.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"

namespace ceras::analysis {

bool Filters::canDescribe(const Node& node) {
  const auto layer = LinearLayer::ofFloats(&node);
  if (!layer || !layer->isConstant() || isComputable(node.input(0))) return false;
  const TensorType& weight = layer->weight()->type();
  const Value* bias = layer->bias();
  const auto isAnnotated = [](const Value* value) {
    return value && GraphValue::of(value)->annotated;
  };
  if (isAnnotated(layer->weight()) || isAnnotated(bias) || !isFloat(weight.dtype) ||
      weight.dtype == DType::Float64 || product(weight.dims()) == 0)
    return false;
  if (!layer->isDense()) return weight.rank() <= 5;
  const bool oneRow = !bias || bias->type().rank() < 2 ||
                      bias->type().dims().back() == product(bias->type().dims());
  return weight.rank() == 2 && oneRow && layer->takesRows();
}

Filters Filters::of(const Node& node) {
  const LinearLayer layer = LinearLayer::of(&node).value();
  const Tensor weight = layer.weightByOutput();
  Filters filters{layer.kind,
                  layer.groups,
                  weight.shape()[0],
                  ops::productOf(weight.shape(), 2, weight.rank()),
                  layer.isDense() ? weight.shape() : layer.weight()->type().dims(),
                  weight.values<float>(),
                  layer.biasValues(weight.shape()[0]),
                  layer.takesBias};
  for (float& w : layer.alpha == 1 ? std::span<float>() : filters.rows) w *= layer.alpha;
  return filters;
}

Filters Filters::withBias(std::span<const GraphNode* const> layers) {
  Filters filters = of(*layers[0]);
  filters.takesBias = true;
  if (layers.size() > 1 && ops::has(layers[1], OpDef::Sums))
    filters.bias =
        constantOf(layers[1]->input(isComputable(layers[1]->input(0)) ? 0 : 1)).values<double>();
  return filters;
}

Filters Filters::withoutZeroBlocks() const {
  Filters compact = *this;
  const int64_t whole = width();
  const int64_t most =
      kind == LinearForm::Conv && groups == 1 ? std::gcd(outputs, whole / taps) : 1;
  const auto isZero = [](float w) { return w == 0; };
  for (int64_t blocks = most; blocks > 1; --blocks) {
    bool diagonal = most % blocks == 0;
    std::vector<float> kept;
    for (int64_t row = 0; diagonal && row < outputs; ++row) {
      const float* first = &rows[row * whole];
      const float* block = first + row / (outputs / blocks) * (whole / blocks);
      diagonal = std::all_of(first, block, isZero) &&
                 std::all_of(block + whole / blocks, first + whole, isZero);
      kept.insert(kept.end(), block, block + whole / blocks);
    }
    if (!diagonal) continue;
    compact.groups = blocks;
    compact.rows = std::move(kept);
    break;
  }
  return compact;
}

Tensor Filters::weightOf(const Tensor& values) const {
  if (values.size() < product(shape)) {
    Tensor spread = Tensor::allocate(values.dtype(), shape);
    auto* to = spread.mutableData<std::byte>();
    const size_t bytes = values.bytes().size() / outputs;
    std::fill_n(to, spread.bytes().size(), std::byte{});
    for (int64_t row = 0; row < outputs; ++row)
      std::copy_n(&values.bytes()[row * bytes], bytes,
                  to + (row * groups + row / (outputs / groups)) * bytes);
    return spread;
  }
  if (kind != LinearForm::ConvTranspose) return values.reshaped(shape);
  return transposedWithinGroups(values.reshaped({outputs, width() / taps, taps}), groups)
      .reshaped(shape);
}

std::optional<Tensors> Filters::operandsFor(const Node& layer) const {
  const DType dtype = layer.input(1)->type().dtype;
  Tensor weight = narrowed(weightOf(Tensor::of({std::ssize(rows)}, rows)), dtype);
  const Tensor shifts = Tensor::of({outputs}, bias).as(dtype);
  const std::vector<double> rounded = shifts.values<double>();
  if (!weight ||
      !std::all_of(rounded.begin(), rounded.end(), [](double b) { return std::isfinite(b); }))
    return std::nullopt;
  if (!LinearLayer::of(&layer)->weightIsByOutput) weight = ops::transposed(weight, {1, 0});
  const bool needsBias = layer.input(2) || std::count(bias.begin(), bias.end(), 0) != outputs;
  return Tensors{weight, needsBias && takesBias ? shifts : Tensor()};
}

void replaceOperands(Graph& graph, const Node& layer, const Tensors& operands, size_t first) {
  GraphNode& node = graph.edit(layer);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) continue;
    const Value* old = node.input(first + i);
    const std::string name = old ? old->name() : node.name() + ".bias";
    Graph::setOperand(node, first + i, graph.addWeight(name, operands[i]));
    graph.releaseIfUnused(old);
  }
  inferNode(graph, node);
}

void dropFactors(Attrs& attrs) {
  for (const char* factor : {"alpha", "beta"}) {
    if (attrs.has(factor) && attrs.real(factor) != 1) attrs.set({factor, 1.0F, true});
  }
}

void replaceFilters(Graph& graph, const Node& layer, const Tensors& operands) {
  dropFactors(graph.edit(layer).mutableAttrs());
  replaceOperands(graph, layer, operands);
}

Patch::Refs addWithConstants(Patch& patch, const Node& layer, Patch::Refs operands,
                             const Tensors& constants, size_t first, std::string name) {
  for (size_t i = 0; i < constants.size() && constants[i]; ++i) {
    operands.resize(std::max(operands.size(), first + i + 1));
    operands[first + i] = patch.constant(constants[i]);
  }
  Attrs attrs = layer.attrs();
  if (!constants.empty() && ops::linearFormOf(layer)) dropFactors(attrs);
  return patch.addWithResults(layer.outputs().size(), layer.op()->key(), operands, attrs,
                              std::move(name));
}

Tensor narrowed(const Tensor& values, DType dtype) {
  Tensor result = values.as(dtype);
  const Tensor wide = result.as(DType::Float32);
  float largest = 0;
  for (const float value : std::span(wide.data<float>(), wide.size())) {
    if (!std::isfinite(value)) return {};
    largest = std::max(largest, std::abs(value));
  }
  const bool underflows = dtype == DType::Float16 && largest > 0 && largest < 0x1p-14F;
  return underflows ? Tensor() : result;
}

}  // namespace ceras::analysis
