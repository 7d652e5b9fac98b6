#include "quant/arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/rounding.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "support/files.hpp"
#include "support/json_keys.hpp"
#include "support/json_tree.hpp"

namespace ceras::quant {
namespace {

std::optional<Arithmetic> preset(const std::string& name) {
  if (std::count(presetNames().begin(), presetNames().end(), name) == 0) return std::nullopt;
  Arithmetic arithmetic{name};
  if (name == "w4a8") arithmetic.weightBits = {4};
  if (name == "int8-shift" || name == "int16") {
    arithmetic.scalesByChannel = arithmetic.zeroPoints = false;
    arithmetic.shiftsOnly = true;
  }
  if (name == "int16") {
    arithmetic.weightBits = {arithmetic.activationBits = arithmetic.tableBits = 16};
    arithmetic.accumulatorBits = 48;
  }
  if (name == "tflite") {
    arithmetic.multiplierBits = 32;
    arithmetic.rounding = kernels::Rounding::Tflite;
  }
  return arithmetic;
}

int64_t numberWithin(const Json& json, int64_t least, int64_t most) {
  if (json.integer() < least || json.integer() > most)
    fail("it is {}, and must be from {} to {}", json.integer(), least, most);
  return json.integer();
}

size_t choiceOf(const Json& json, const std::vector<std::string>& names) {
  const auto found = std::find(names.begin(), names.end(), json.text());
  if (found == names.end())
    fail("it is '{}', and not one of {}{}", json.text(), join(names, ", "),
         suggestion(json.text(), names));
  return found - names.begin();
}

}  // namespace

const std::vector<std::string>& presetNames() {
  static const std::vector<std::string> names{"int8", "int8-shift", "w4a8", "int16", "tflite"};
  return names;
}

double Multiplier::real() const {
  return std::ldexp(static_cast<double>(value), -static_cast<int>(shift));
}

Arithmetic Arithmetic::read(const Json& json) {
  if (json.isString()) return *preset(presetNames()[choiceOf(json, presetNames())]);
  checkFileKeys(json, {"weight_bits", "activation_bits", "accumulator_bits", "weight_scales",
                       "zero_points", "rescale", "multiplier_bits", "rounding", "table_bits"});
  Arithmetic own{"custom"};
  ifPresent(json, "weight_bits", [&](const Json& widths) {
    std::set<int64_t> sorted;
    for (const Json& width : widths.isArray() ? widths.array() : Json::Array{widths})
      sorted.insert(numberWithin(width, 2, 16));
    if (sorted.empty()) fail("an empty list allows nothing");
    own.weightBits.assign(sorted.begin(), sorted.end());
  });
  const auto number = [&](std::string_view key, int64_t least, int64_t most, int64_t& field) {
    ifPresent(json, key, [&](const Json& value) { field = numberWithin(value, least, most); });
  };
  number("activation_bits", 4, 16, own.activationBits);
  number("accumulator_bits", 6, 64, own.accumulatorBits);
  number("multiplier_bits", 2, 32, own.multiplierBits);
  number("table_bits", 4, 16, own.tableBits = own.activationBits);
  ifPresent(json, "weight_scales", [&](const Json& v) {
    own.scalesByChannel = choiceOf(v, {"tensor", "channel"}) == 1;
  });
  ifPresent(json, "zero_points",
            [&](const Json& v) { own.zeroPoints = numberWithin(v, 0, 1) == 1; });
  ifPresent(json, "rescale", [&](const Json& v) {
    own.shiftsOnly = choiceOf(v, {"multiplier", "shift"}) == 1;
  });
  ifPresent(json, "rounding", [&](const Json& v) {
    own.rounding = static_cast<kernels::Rounding>(choiceOf(v, ops::roundingNames()));
  });
  if (own.isTflite() && (own.multiplierBits != 32 || own.shiftsOnly))
    fail("the 'rounding' tflite needs 'multiplier_bits' of 32, and a 'rescale' by multiplier");
  if (const int64_t product = own.weightBits[0] + own.activationBits;
      own.accumulatorBits < product) {
    fail("'accumulator_bits' is {}, and one product of a weight and an activation takes {}",
         own.accumulatorBits, product);
  }
  return own;
}

Arithmetic Arithmetic::load(const std::string& nameOrPath) {
  if (const auto known = preset(nameOrPath)) return *known;
  if (!fileExists(nameOrPath)) {
    fail("the arithmetic '{}' is neither a file nor one of {}{}", nameOrPath,
         join(presetNames(), ", "), suggestion(nameOrPath, presetNames()));
  }
  const auto file = InputFile::open(nameOrPath);
  return withContext([&] { return nameOrPath; }, [&] { return read(Json::parse(file->text())); });
}

JsonTree Arithmetic::json() const {
  return {{"weight_bits", weightBits.size() == 1 ? JsonTree(weightBits[0]) : JsonTree(weightBits)},
          {"activation_bits", activationBits},
          {"accumulator_bits", accumulatorBits},
          {"weight_scales", scalesByChannel ? "channel" : "tensor"},
          {"zero_points", zeroPoints},
          {"rescale", shiftsOnly ? "shift" : "multiplier"},
          {"multiplier_bits", multiplierBits},
          {"rounding", ops::roundingNames()[static_cast<size_t>(rounding)]},
          {"table_bits", tableBits}};
}

std::string Arithmetic::objection(const Node& layer) const {
  const Attrs& attrs = layer.attrs();
  const int64_t widest = std::max(activationBits, tableBits);
  Ints bits = attrs.has("input_bits") ? attrs.ints("input_bits") : Ints();
  Ints zeros = attrs.has("input_bits") ? attrs.ints("input_zero_points") : Ints();
  if (attrs.has("bits")) bits.push_back(attrs.integer("bits"));
  if (attrs.has("bits")) zeros.push_back(attrs.integer("zero_point"));
  if (const int64_t most = *std::max_element(bits.begin(), bits.end()); most > widest)
    return fmt::format("it has {} bits, and the target's arithmetic {}", most, widest);
  if (!zeroPoints && !ops::allEqual(zeros, 0))
    return "it has a zero point, and the target's arithmetic has none";
  if (!attrs.has("rounding")) return {};
  const bool isStaged = attrs.has("shifts") && attrs.ints("shifts").size() > 1;
  if (!isTflite() && (isStaged || attrs.has("origin")))
    return "it computes as TFLite does, and the target's arithmetic is not tflite";
  if (attrs.has("origin")) return {};
  if (const std::string& own = ops::roundingNames()[static_cast<size_t>(rounding)];
      attrs.text("rounding") != own)
    return fmt::format("it rounds {}, and the target's arithmetic {}", attrs.text("rounding"), own);
  const plan::Builder::Scaling scaling = ops::scalingOf(callOf(layer));
  for (const int64_t multiplier : scaling.multipliers) {
    if (ops::bitsFor(multiplier, multiplier) > multiplierBits)
      return fmt::format("a multiplier has more than the target's {} bits", multiplierBits);
  }
  if (!ops::hasAccumulator(layer)) return {};
  for (const auto& [key, most] : {std::pair("weight_bits", weightBits.back()),
                                  std::pair("accumulator_bits", accumulatorBits)}) {
    if (attrs.integer(key) > most)
      return fmt::format("its {} are {}, and the target's {}", key, attrs.integer(key), most);
  }
  if (shiftsOnly && !ops::allEqual(scaling.multipliers, 1))
    return "it has a multiplier, and the target's arithmetic only shifts";
  const bool alike = ops::allEqual(scaling.multipliers, scaling.multipliers[0]) &&
                     ops::allEqual(scaling.shifts, scaling.shifts[0]);
  return alike || scalesByChannel ? "" : "it has a scale for each channel, and the target has one";
}

Grid Arithmetic::gridFor(double low, double high, int64_t bits) const {
  Grid grid{.bits = bits};
  const auto lowest = static_cast<double>(grid.lowest());
  const auto highest = static_cast<double>(grid.highest());
  low = std::min(low, 0.0);
  high = low == 0 && high <= 0 ? 1 : std::max(high, 0.0);
  double scale =
      zeroPoints ? (high - low) / (highest - lowest) : std::max(low / lowest, high / highest);
  scale = std::clamp(scale, 0x1p-100, 0x1p100);
  grid.scale =
      static_cast<float>(hasPowersOfTwo() ? std::exp2(std::ceil(std::log2(scale))) : scale);
  // What a power of two adds to the range goes to both ends, by their sizes.
  if (zeroPoints) grid.zero = std::llround(lowest - low / (high - low) * (highest - lowest));
  return grid;
}

std::vector<Multiplier> Arithmetic::multipliersFor(const std::vector<double>& ratios) const {
  double largest = 0x1p-200;
  for (const double ratio : ratios) largest = std::max(largest, std::abs(ratio));
  const double most = std::exp2(multiplierBits - 1) - 1;
  auto shift = std::clamp<int64_t>(multiplierBits - 2 - std::ilogb(largest), kernels::kLeastShift,
                                   kernels::kMostShift);
  const auto at = [&](double ratio) {
    return std::round(std::ldexp(ratio, static_cast<int>(shift)));
  };
  const auto isEven = [&](double ratio) { return std::fmod(at(ratio), 2) == 0; };
  if (at(largest) > most && shift > kernels::kLeastShift) --shift;
  while (shiftsOnly && shift > kernels::kLeastShift && at(largest) > 1 &&
         std::all_of(ratios.begin(), ratios.end(), isEven))
    --shift;
  std::vector<Multiplier> multipliers;
  multipliers.reserve(ratios.size());
  for (const double ratio : ratios)
    multipliers.push_back({static_cast<int64_t>(std::clamp(at(ratio), -most, most)), shift});
  return multipliers;
}

}  // namespace ceras::quant
