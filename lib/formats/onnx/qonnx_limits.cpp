// The limits of the two compilers that read QONNX, as of FINN+ 1.6 and hls4ml 1.3.
#include <algorithm>
#include <cmath>
#include <set>

#include "eval/evaluator.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/quantized.hpp"
#include "ops/quantized.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

/// With Gemm, which a step of its manual turns into MatMul.
bool hls4mlHas(const std::string& type) {
  static const std::set<std::string> types{"Add",
                                           "AveragePool",
                                           "BatchNormalization",
                                           "Concat",
                                           "Conv",
                                           "Div",
                                           "Elu",
                                           "Flatten",
                                           "Gemm",
                                           "GlobalAveragePool",
                                           "GlobalMaxPool",
                                           "Identity",
                                           "LeakyRelu",
                                           "MatMul",
                                           "Max",
                                           "MaxPool",
                                           "Min",
                                           "Mul",
                                           "PRelu",
                                           "Pad",
                                           "Quant",
                                           "Relu",
                                           "Reshape",
                                           "Resize",
                                           "Selu",
                                           "Sigmoid",
                                           "Softmax",
                                           "Softplus",
                                           "Softsign",
                                           "Sub",
                                           "Tanh",
                                           "Transpose"};
  return types.contains(type);
}

bool isPowerOfTwo(double scale) {
  int exponent = 0;
  return std::frexp(scale, &exponent) == 0.5;
}

}  // namespace

std::vector<std::string> qonnxWarnings(const Model& model) {
  const Model lowered = lowerToOnnx(model, {.qonnx = true});
  std::set<std::string> lacking;
  bool hasOtherScales = false;
  bool hasZeroPoints = false;
  bool hasBareUnsigned = false;
  for (const GraphNode& layer : lowered.graph.nodes()) {
    if (!hls4mlHas(layer.type())) lacking.insert(layer.type());
    if (layer.domain() != ops::kQonnxDomain || !layer.input(1)->constant() ||
        !layer.input(2)->constant())
      continue;
    const std::vector<double> scales = layer.input(1)->constant().values<double>();
    hasOtherScales |=
        !isPowerOfTwo(scales.at(0)) || std::ranges::min(scales) != std::ranges::max(scales);
    hasZeroPoints |= layer.input(2)->constant().values<double>().at(0) != 0;
    const Node* before = layer.input(0)->producer();
    hasBareUnsigned |= layer.attrs().has("signed") && layer.attrs().integer("signed") == 0 &&
                       (!before || !before->is("Relu"));
  }
  std::vector<std::string> warnings;
  if (!lacking.empty())
    warnings.push_back("hls4ml does not take this file, since it has no " +
                       join(std::vector(lacking.begin(), lacking.end()), " or "));
  if (hasOtherScales)
    warnings.emplace_back(
        "hls4ml needs one scale for each tensor, and powers of two; --arithmetic int8-shift gives "
        "those");
  if (hasZeroPoints || hasBareUnsigned)
    warnings.emplace_back(
        R"(FINN does not take this file, since it has zero points; give an --arithmetic with "zero_points": false)");
  return warnings;
}

}  // namespace ceras::onnx
