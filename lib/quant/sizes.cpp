#include "quant/sizes.hpp"

#include "quant/survey.hpp"
#include "support/checked.hpp"

namespace ceras::quant {

SizeModel::SizeModel(const Arithmetic& arithmetic, const Model& model,
                     const std::vector<std::string>& keepFloat)
    : arithmetic_(arithmetic) {
  std::map<std::string, bool> floats;
  for (const FloatLayer& layer : survey(model, {keepFloat}).floats)
    floats[layer.name] = layer.hasWeights;
  floats_ = std::make_shared<const std::map<std::string, bool>>(std::move(floats));
}

int64_t SizeModel::elementBits(const Value& value) const {
  const DType dtype = value.type().dtype;
  return arithmetic_ && isFloat(dtype) ? 8 * ceilDiv(arithmetic_->activationBits, 8)
                                       : bitsOf(dtype);
}

int64_t SizeModel::elementBytes(const Value& value) const { return ceilDiv(elementBits(value), 8); }

int64_t SizeModel::weightBytes(const Value& weight) const {
  const DType dtype = weight.type().dtype;
  return ceilDiv(arithmetic_ && isFloat(dtype) ? arithmetic_->weightBits.back() : bitsOf(dtype), 8);
}

Ints SizeModel::listBytesOf(const Node& layer) const {
  if (!arithmetic_ && !ops::isIntegerLayer(layer)) return {};
  const int64_t bits = ops::isIntegerLayer(layer) ? layer.attrs().integer("accumulator_bits")
                                                  : arithmetic_->accumulatorBits;
  Ints bytes;
  for (const size_t operand : {2, 3, 4})
    bytes.push_back(bitsOf(ops::listTypeOf(operand, bits)) / 8);
  return bytes;
}

std::optional<int64_t> SizeModel::tableBytesOf(const Node& layer) const {
  const auto activation = arithmetic_ ? ops::activationOf(layer) : std::nullopt;
  if (!activation) return std::nullopt;
  return onlyClamps(*activation) ? 0 : elementBytes(*layer.output()) << arithmetic_->tableBits;
}

}  // namespace ceras::quant
