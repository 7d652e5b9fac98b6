// How well a changed model does on the user's samples, beside its source.
#pragma once

#include <array>

#include "data/annotations/annotations.hpp"
#include "metrics/noise.hpp"
#include "rewrite/lineage.hpp"
#include "support/parallel.hpp"
#include "verify/reading.hpp"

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
  /// A sample to which the result gives another answer than the source.
  struct Changed {
    size_t sample;
    std::string name;
    double agreement;
    /// A classifier's.
    int64_t before = 0;
    int64_t after = 0;
    std::optional<int64_t> label;
    /// Any other's, before and after.
    std::array<data::Marks, 2> marks;
  };

  Task task = Task::Classify;
  /// Whether the source ran at its own size, which the result does not have.
  bool isResized = false;
  size_t samples = 0;
  /// 0 if the first output does not tell, or is no answer to the task.
  int64_t classes = 0;
  /// In percent of the task's metric.
  std::optional<double> agreement;
  std::optional<double> before;
  std::optional<double> after;
  /// Holds drop() on other samples of this kind, 19 times in 20.
  std::optional<std::array<double, 2>> dropInterval;
  /// An estimate of what labels would show. Absent if the source gives all samples one class, as a
  /// regression of unlike ranges does.
  std::optional<double> likelyDrop;
  /// The geometric mean over the batches of the scores' squared error.
  double typicalError = 0;
  /// Why the labels prove nothing, so that the agreement decides; else empty.
  std::vector<std::string> doubts;
  std::vector<Output> outputs;
  /// The first kMostChanged of those that agree least.
  std::vector<Changed> changed;

  static constexpr size_t kMostChanged = 100;

  bool isJudgedByLabels() const { return before && doubts.empty(); }
  /// The points that the metric lost, or else the agreement.
  std::optional<double> drop() const;
};

/// How the answers on one set of samples are scored.
struct Exam {
  /// The source before --input-shape changed its size, and the same images for it.
  struct Original {
    Model model;
    data::Dataset samples;
  };

  Reading reading;
  data::Annotations annotations;
  std::shared_ptr<const Original> original;
  /// For some batches: the factor by which the first output's error grows before it is judged.
  std::map<size_t, double> handicaps;
};

/// On these batches and without labels, or on all if there are none. Throws Unsupported if a model
/// cannot be run.
Accuracy measureAccuracy(const Model& source, const Model& model, const data::Dataset& samples,
                         const Exam& exam, const Workers& workers,
                         std::vector<size_t> batches = {});

/// Each layer beside its counterpart, on some of the samples.
std::vector<Accuracy::Signal> measureLayers(const Model& model, const Lineage& lineage,
                                            const data::Dataset& samples, const Workers& workers);

/// Accuracy::classes, from one batch. Throws as measureAccuracy().
int64_t classesOf(const Model& model, const data::Dataset& samples);

}  // namespace ceras
