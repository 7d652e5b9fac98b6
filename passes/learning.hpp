// --recover and --quantize. They learn from data, so a job runs them after all passes.
#pragma once

#include "learn/calibration.hpp"
#include "quant/widths.hpp"
#include "rewrite/rewriter.hpp"
#include "target/target.hpp"
#include "verify/loss.hpp"

namespace ceras::passes {

/// With any data, there is a source, and the rewriter keeps a lineage.
struct Learning {
  /// Each is null unless it was given.
  const data::Dataset* calibration;
  const data::Dataset* samples;
  /// The model before the first pass.
  const Model* source;
  /// That of the samples. Its reading serves the calibration data too.
  const Exam& exam;
  Workers workers;
  /// Whether anything is fitted to the calibration data.
  bool learns;
};

/// Needs calibration data.
void recover(Rewriter& rewriter, const Learning& learning);

/// On the validation samples. If a layer has no kernel or picks positions, the values before it
/// count in place of the outputs behind it; measuredEnds() says which.
Accuracy measureValidation(Rewriter& rewriter, const Learning& learning);
const char* measuredEnds(const Model& model);

/// What is known of the model as it is.
struct Measured {
  const Accuracy* onSamples = nullptr;
  const Accuracy* onValidation = nullptr;
};
/// The same ends, on the samples or else on the calibration data. Throws Unsupported if nothing can
/// be compared.
Loss measureLoss(Rewriter& rewriter, const Learning& learning, bool promises, Measured known = {});

struct QuantizeOptions {
  quant::Arithmetic arithmetic;
  /// Patterns of the names of layers that are not quantized.
  std::vector<std::string> keepFloat;
  /// In points of accuracy. With it, layers take the narrowest weights that keep that.
  std::optional<double> maxDrop;
  /// recover() has run already.
  bool recovered = false;
  /// Null without one. Bands keep to its units' limits.
  const target::Target* target = nullptr;
};

struct Quantized {
  quant::Quantization layers;
  std::optional<Accuracy> validation;
};
Quantized quantize(Rewriter& rewriter, const Learning& learning, const QuantizeOptions& options);
/// What it checks first, so that a job can do it earlier. Both throw Error.
void checkQuantizable(const Graph& graph, bool hasCalibration);
void checkKeepFloat(const Graph& graph, const std::vector<std::string>& patterns);
/// Its first step, which is exact: folds what can be folded, and spells other layers in those that
/// have an integer form. `addsWeights` allows a depthwise Conv for a map of each channel.
void prepareForIntegers(Rewriter& rewriter, const std::vector<std::string>& keepFloat,
                        bool addsWeights = true);

}  // namespace ceras::passes
