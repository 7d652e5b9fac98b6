// Decides which layers become integer layers, and why the others do not.
#pragma once

#include <unordered_map>

#include "analysis/curves.hpp"
#include "quant/arithmetic.hpp"

namespace ceras::quant {

using analysis::Curve;

/// The float layers that become one integer layer.
struct LayerGroup {
  enum Kind { Product, Add, Mul, Mean, Average, Clamp, Table, Move, Alias };

  const GraphNode& first() const { return *layers.front(); }
  /// Whether it has to round, and so may have a grid of its own.
  bool rounds() const { return kind != Move && kind != Alias; }

  Kind kind;
  std::vector<const GraphNode*> layers;
  Values inputs;
  Values outputs;
  /// What a table stands for if that has a name, or the Relu or Clip that any other ends with.
  std::optional<ops::Activation> function;
  /// For a Product: its result with the bias, and before that function.
  const Value* linear = nullptr;
};

struct FloatLayer {
  std::string name;
  std::string type;
  std::string reason;
  bool hasWeights = false;
};

/// What a model that is quantized already says of itself.
struct Prequantized {
  Ranges ranges;
  /// By the name of the layer: its weights, in the order of Filters::rows.
  std::map<std::string, std::vector<float>> integers;
};

/// Why each of these layers stays in float.
using FloatReasons = std::unordered_map<const Node*, std::string>;

struct SurveyOptions {
  /// Patterns of the names of layers that stay in float.
  std::vector<std::string> keepFloat;
  /// Null for a float model.
  const Prequantized* stated = nullptr;
  bool hasData = true;
  int64_t multiplierBits = 16;
  FloatReasons edges;
};

struct Survey {
  /// In the graph's order.
  std::vector<LayerGroup> groups;
  std::vector<FloatLayer> floats;
  /// By their outputs, also those that stay in float.
  std::map<const Value*, Curve> curves;
};

Survey survey(const Model& model, const SurveyOptions& options);

/// Whether the layer, or one that it stands for, has a name like one of the patterns.
bool isNamedBy(const GraphNode& layer, const std::vector<std::string>& patterns);
/// Such an activation needs no table, since every integer layer has bounds.
inline bool onlyClamps(const ops::Activation& activation) {
  return activation.kind == ops::Activation::Relu || activation.kind == ops::Activation::Clip;
}
/// Whether every window of an AveragePool divides by the same number.
bool dividesEvenly(const Node& pool);
/// Whether it is an input of the model, or integers that have been cast to floats.
bool isEntry(const Value* value);

}  // namespace ceras::quant
