#include <algorithm>
#include <cmath>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// The logical axes in a layer's `axis`, and the shape in which its weights broadcast along them.
struct NormAxes {
  NormAxes(const Call& call, const Ints& fallback)
      : axes(ops::normalizeAxes(call.config.ints("axis", fallback), call.input().rank())),
        shape(call.input().rank(), 1) {
    std::sort(axes.begin(), axes.end());
    for (const int64_t axis : axes) shape[axis] = call.size(axis);
  }

  Tensor shaped(const Tensor& weight) const {
    if (weight.size() == 1) return ops::broadcastTo(weight.reshaped({}), shape);
    if (weight.size() != product(shape))
      fail("its weight {} does not fit the shape {}", weight.type().str(), listText(shape));
    return weight.reshaped(shape);
  }
  /// The next weight if the layer's flag `key` is set, and otherwise `fallback`.
  Tensor optional(Call& call, std::string_view key, double fallback) const {
    return shaped(call.config.flag(key, true) ? call.weight()
                                              : Tensor::scalar(DType::Float32, fallback));
  }

  Ints axes;
  Ints shape;
};

Term batchNormalization(Call& call) {
  TermBuilder& build = call.build;
  const Term& x = call.input();
  if (call.config.find("virtual_batch_size")) fail("'virtual_batch_size' is not supported");
  const NormAxes along(call, {-1});
  const Tensor gamma = along.optional(call, "scale", 1);
  const Tensor beta = along.optional(call, "center", 0);
  const Tensor mean = along.shaped(call.weight());
  const Tensor variance = along.shaped(call.weight());
  // Renormalization adds statistics, which only training reads.
  if (call.config.flag("renorm", false)) call.weightsTaken = call.layer.weights.size();
  const auto epsilon = static_cast<float>(call.config.real("epsilon", 1e-3));
  if (along.axes.size() == 1 && x.axisOf(along.axes[0]) == 1) {
    const auto list = [&](const Tensor& weight, const char* role) {
      return build.constant(TermBuilder::alignedWith(x, weight).reshaped({weight.size()}), role);
    };
    return build.map("BatchNormalization", x,
                     {list(gamma, "gamma"), list(beta, "beta"), list(mean, "moving_mean"),
                      list(variance, "moving_variance")},
                     {{"epsilon", epsilon}});
  }
  std::vector<double> factors = gamma.values<double>();
  const std::vector<double> variances = variance.values<double>();
  for (size_t i = 0; i < factors.size(); ++i) factors[i] /= std::sqrt(variances[i] + epsilon);
  const Tensor factor = Tensor::of(along.shape, factors).as(DType::Float32);
  const Term centred = build.map("Sub", x, {build.constantFor(x, mean, "moving_mean")});
  const Term scaled = build.map("Mul", centred, {build.constantFor(x, factor, "factor")});
  return build.map("Add", scaled, {build.constantFor(x, beta, "beta")});
}

/// ONNX's operator takes only the last axes. Any others are spelled out, so that no data moves.
Term layerNormalization(Call& call) {
  TermBuilder& build = call.build;
  const Term& x = call.input();
  if (call.config.flag("rms_scaling", false)) fail("'rms_scaling' is not supported");
  const NormAxes along(call, {-1});
  const Tensor gamma = TermBuilder::alignedWith(x, along.optional(call, "scale", 1));
  const Tensor beta = TermBuilder::alignedWith(x, along.optional(call, "center", 0));
  const double epsilon = call.config.real("epsilon", 1e-3);
  Ints axes;
  for (const int64_t axis : along.axes) axes.push_back(x.axisOf(axis));
  std::sort(axes.begin(), axes.end());
  if (gamma.rank() > 0 && axes == ops::offsets(std::ssize(axes), 1, x.rank() - std::ssize(axes))) {
    const Ints shape(gamma.shape().begin() + axes[0], gamma.shape().end());
    return build.map("LayerNormalization", x,
                     {build.constant(gamma.reshaped(shape), "gamma"),
                      build.constant(beta.reshaped(shape), "beta")},
                     {{"axis", axes[0]}, {"epsilon", static_cast<float>(epsilon)}});
  }
  const auto meanOf = [&](const Term& y) {
    return build.map("ReduceMean", y, {build.ints(axes, "axes")});
  };
  const Term centred = build.map("Sub", x, {meanOf(x).value});
  const Term variance = meanOf(build.map("Mul", centred, {centred.value}));
  const Term deviation = build.map("Sqrt", build.map("Add", variance, {build.scalar(epsilon)}));
  const Term normal = build.map("Div", centred, {deviation.value});
  return build.map("Add", build.map("Mul", normal, {build.constant(gamma, "gamma")}),
                   {build.constant(beta, "beta")});
}

Term normalization(Call& call) {
  constexpr float kLeastDeviation = 1e-7F;
  TermBuilder& build = call.build;
  const Term& x = call.input();
  const NormAxes along(call, {});
  const auto statistic = [&](const char* key) {
    return along.shaped(call.config.find(key) ? arrayOf(call.config.at(key)) : call.weight());
  };
  const Value* mean = build.constantFor(x, statistic("mean"), "mean");
  std::vector<float> deviations = statistic("variance").values<float>();
  for (float& value : deviations) value = std::max(std::sqrt(value), kLeastDeviation);
  const Value* deviation = build.constantFor(x, Tensor::of(along.shape, deviations), "deviation");
  if (call.config.flag("invert", false))
    return build.map("Add", build.map("Mul", x, {deviation}), {mean});
  return build.map("Div", build.map("Sub", x, {mean}), {deviation});
}

}  // namespace

void addNormalizations(Translations& table) {
  table["BatchNormalization"] = table["BatchNormalizationV1"] = table["SyncBatchNormalization"] =
      batchNormalization;
  table["LayerNormalization"] = layerNormalization;
  table["Normalization"] = normalization;
}

}  // namespace ceras::keras
