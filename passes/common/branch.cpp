#include "common/branch.hpp"

#include <algorithm>
#include <numeric>

#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/slice.hpp"

namespace ceras::passes {
namespace {

bool hasOneTap(const ops::Window& window) { return ops::allEqual(window.kernel, 1); }

/// The window of second(first(x)), where `shifted` says that `first` adds a bias.
OrRefusal<ops::Window> composedWindow(const ops::Window& first, const ops::Window& second,
                                      bool shifted, const Node& layer) {
  if (hasOneTap(first) && ops::allEqual(first.strides, 1)) {
    if (shifted && second.padded()) {
      return decline("inexact-border",
                     "'{}' pads with zeros, where a merged layer would see the bias before it",
                     layer.name());
    }
    ops::Window window = second;
    for (size_t i = 0; i < window.pads.size(); ++i) window.pads[i] += first.pads[i];
    return window;
  }
  if (!hasOneTap(second) || second.padded())
    return decline("two-windows", "neither '{}' nor the layer before it is a plain 1x1",
                   layer.name());
  ops::Window window = first;
  for (size_t i = 0; i < window.rank(); ++i)
    window.strides[i] = checkedMul(window.strides[i], second.strides[i]);
  return window;
}

}  // namespace

const Value* branchOperand(const Node& node) {
  const bool linear =
      node.is("Conv") || node.is("AveragePool") || node.is("Pad") || ops::has(&node, OpDef::Alias);
  return linear ? node.input(0) : affineOperand(node);
}

OrRefusal<Ints> spatialPadding(const Node& pad, double fill) {
  if (pad.attrs().text("mode") != "constant")
    return decline("pad-mode", "'{}' pads in mode '{}'", pad.name(), pad.attrs().text("mode"));
  if ((pad.input(2) ? scalarOf(pad.input(2)) : 0.0) != fill)
    return decline("pad-value", "'{}' does not pad with {}", pad.name(), fill);
  const std::optional<Ints> amounts = ops::padAmounts(callOf(pad));
  if (!amounts) return decline("runtime-pads", "the amounts of '{}' are not constant", pad.name());
  Ints spatial;
  for (size_t i = 0; i < amounts->size(); ++i) {
    const int64_t amount = (*amounts)[i];
    const bool isSpatial = i % (amounts->size() / 2) >= 2;
    if (amount < 0 || amount > (isSpatial ? 1 << 20 : 0))
      return decline("pad-amounts", "'{}' crops, or pads the batch or the channels", pad.name());
    if (isSpatial) spatial.push_back(amount);
  }
  return spatial;
}

OrRefusal<ops::Window> windowOf(const Node& node) {
  if (const auto window = ops::Window::of(node)) return *window;
  return decline("auto-pad", "the padding of '{}' depends on the input's size or on the runtime",
                 node.name());
}

OrRefusal<Branch> Branch::on(const Value* source, const TensorType& type) {
  const int64_t channels = type.dim(1).value();
  if (type.rank() < 3 || !isFloat(type.dtype) || channels < 1 || channels > kMostChannels) {
    return decline("unknown-channels", "'{}' is {}, which is not a float image of known channels",
                   source->name(), type.str());
  }
  Branch branch;
  branch.dtype_ = type.dtype;
  branch.geometry_ = {channels, channels, channels, ops::Window::pointwise(type.rank() - 2)};
  return branch;
}

std::optional<Refusal> Branch::append(const Node& layer) {
  if (ops::has(&layer, OpDef::Alias)) return std::nullopt;
  if (layer.is("Conv")) return appendConv(layer);
  if (layer.is("AveragePool")) return appendPool(layer);
  if (layer.is("Pad")) {
    const auto amounts = spatialPadding(layer);
    if (!amounts) return amounts.refusal();
    ops::Window window = ops::Window::pointwise(geometry_.window.rank());
    window.pads = *amounts;
    return appendMap(LinearMap::uniform(geometry_.outputs, window, 1), layer);
  }
  TensorType operand{dtype_, Shape(geometry_.window.rank() + 2)};
  (*operand.shape)[1] = geometry_.outputs;
  const auto affine = affineOf(layer, operand);
  if (!affine) return affine.refusal();
  if (!mainConv_) {
    if (auto refusal = refuseCancellation(*affine, layer, dtype_)) return refusal;
  }
  heavy_ = heavy_ || !layer.op()->affine;
  appendAffine(*affine);
  return std::nullopt;
}

std::optional<Refusal> Branch::appendPool(const Node& pool) {
  const auto window = windowOf(pool);
  if (!window) return window.refusal();
  if ((pool.attrs().integer("ceil_mode") != 0 && !ops::allEqual(window->strides, 1)) ||
      (window->padded() && pool.attrs().integer("count_include_pad") == 0))
    return decline("inexact-border", "'{}' averages fewer elements at the borders", pool.name());
  const int64_t taps = product(window->kernel);
  if (taps > kMostChannels / geometry_.outputs)
    return decline("more-macs", "the window of '{}' is too large for a Conv", pool.name());
  heavy_ = true;
  return appendMap(LinearMap::uniform(geometry_.outputs, *window, 1 / static_cast<double>(taps)),
                   pool);
}

std::optional<Refusal> Branch::appendConv(const Node& conv) {
  const auto layer = FoldableLayer::of(conv);
  if (!layer) return layer.refusal();
  const auto window = windowOf(conv);
  if (!window) return window.refusal();
  if (!mainConv_ || layer->weight().size() > mainConv_->weight().size()) mainConv_ = *layer;
  return appendMap({{geometry_.outputs, layer->channels(), conv.attrs().integer("group"), *window},
                    layer->weight(),
                    {Vector(layer->channels(), 1), layer->bias()}},
                   conv);
}

void Branch::appendAffine(const Affine& affine) {
  if (links_.empty()) {
    links_.push_back({LinearMap::uniform(geometry_.outputs, geometry_.window, 1), geometry_});
    macs_ = geometry_.macs();
  }
  links_.back().map.after = links_.back().map.after.then(affine);
  shifted_ = shifted_ || affine.shifts();
}

std::optional<Refusal> Branch::appendMap(LinearMap map, const Node& layer) {
  const auto window = composedWindow(geometry_.window, map.geometry.window, shifted_, layer);
  if (!window) return window.refusal();
  geometry_ = {geometry_.inputs, map.geometry.outputs,
               std::gcd(geometry_.groups, map.geometry.groups), *window};
  for (const int64_t stride : map.geometry.window.strides) macs_ *= static_cast<double>(stride);
  macs_ += map.geometry.macs();
  shifted_ = shifted_ || map.after.shifts();
  links_.push_back({std::move(map), geometry_});
  return std::nullopt;
}

void Branch::negate() {
  appendAffine({Vector(geometry_.outputs, -1), Vector(geometry_.outputs, 0)});
}

LinearMap Branch::map() const {
  if (links_.empty()) return LinearMap::uniform(geometry_.outputs, geometry_.window, 1);
  LinearMap result = links_[0].map;
  for (size_t i = 1; i < links_.size(); ++i)
    result = compose(result, links_[i].map, links_[i].geometry);
  return result;
}

OrRefusal<Patch::Ref> addMergedConv(Patch& patch, const Value* source,
                                    const std::vector<const Branch*>& branches,
                                    const ConvGeometry& geometry, const std::string& name) {
  const DType dtype = branches[0]->dtype();
  const FoldableLayer* model = nullptr;
  std::vector<LinearMap> maps;
  for (const Branch* branch : branches) {
    maps.push_back(branch->map());
    if (!model && branch->mainConv()) model = &*branch->mainConv();
  }
  const auto [weight, bias] = sumOfMaps(maps, geometry, dtype);
  Attrs attrs = model ? model->node().attrs() : Attrs();
  geometry.window.store(attrs);
  attrs.set("group", geometry.groups);
  if (model) return model->addCopy(patch, source, attrs, weight, bias);
  if (!weight || !bias) return leavesRange(name, dtype);
  return patch.add(
      "Conv",
      {source, patch.constant(weight, name + ".weight"), patch.constant(bias, name + ".bias")},
      attrs, name);
}

}  // namespace ceras::passes
