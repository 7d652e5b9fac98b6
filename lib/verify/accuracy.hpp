// How well a changed model does on the user's samples, beside its source.
#pragma once

#include <array>

#include "data/dataset.hpp"
#include "metrics/noise.hpp"
#include "rewrite/lineage.hpp"
#include "support/parallel.hpp"

namespace ceras {

struct Accuracy {
  struct Output {
    std::string name;
    /// Over its variation.
    double noise;
  };
  /// A layer beside its counterpart.
  struct Signal {
    std::string name;
    double snrDb;
    /// Its noise over its signal, less that of its noisiest input.
    double added = 0;
    /// Where rounding is to blame: Quantization::Layer::harm().
    std::optional<double> harm;
    /// For an integer layer: the range that it has, and how the floats that it stands for are
    /// spread over kBins from kMargin of that range below it to as much above. The ends count
    /// those beyond too.
    std::array<double, 2> range{};
    Ints histogram;

    double blame() const { return harm.value_or(added); }

    static constexpr int kBins = 60;
    static constexpr double kMargin = 0.25;
  };
  /// A sample to which the result gives another class than the source.
  struct Changed {
    size_t sample;
    int64_t before;
    int64_t after;
    std::optional<int64_t> label;
    std::string name;
  };

  size_t samples = 0;
  /// Of a classifier; else 0. That is a model whose first output has one row of scores a sample.
  int64_t classes = 0;
  /// In percent.
  std::optional<double> agreement;
  std::optional<double> top1Before;
  std::optional<double> top1After;
  /// Absent if the source gives all samples one class, as a regression of unlike ranges does.
  std::optional<double> likelyDrop;
  /// The geometric mean over the batches of the scores' squared error.
  double typicalError = 0;
  /// Why the labels prove nothing, so that the agreement decides; else empty.
  std::vector<std::string> doubts;
  std::vector<Output> outputs;
  /// The first kMostChanged.
  std::vector<Changed> changed;

  static constexpr size_t kMostChanged = 100;

  bool isJudgedByLabels() const { return top1Before && doubts.empty(); }
  /// The points that top-1 lost, or else the agreement.
  std::optional<double> drop() const;
};

/// On these batches and without labels, or on all if there are none. Throws Unsupported if a model
/// cannot be run.
Accuracy measureAccuracy(const Model& source, const Model& model, const data::Dataset& samples,
                         const Workers& workers, std::vector<size_t> batches = {});

/// Each layer beside its counterpart, on some of the samples.
std::vector<Accuracy::Signal> measureLayers(const Model& model, const Lineage& lineage,
                                            const data::Dataset& samples, const Workers& workers);

/// Accuracy::classes, from one batch. Throws as measureAccuracy().
int64_t classesOf(const Model& model, const data::Dataset& samples);

}  // namespace ceras
