// The samples that a pass learns from. Their number is bounded, and so is its time and memory.
#pragma once

#include "data/dataset.hpp"
#include "support/parallel.hpp"

namespace ceras::learn {

/// Whether the chosen batch at this place is for validation.
inline bool isSetAside(size_t index) { return index % 8 == 3; }

/// Batches from all over a dataset, in an order of which any beginning is as well spread. If they
/// are few and are images, mirrored and enlarged copies follow.
class Calibration {
 public:
  /// Throws Error for a sample that is not finite.
  Calibration(const data::Dataset& set, const Graph& graph, Workers workers);

  const Workers& workers() const { return workers_; }
  /// Without and with the copies.
  size_t samples() const { return std::min(originals() * batchSize_, available_); }
  size_t originals() const { return originals_.size(); }
  size_t size() const { return originals() + copies_; }
  Tensors operator[](size_t index) const;
  /// No weight is fitted to these, but they decide how much of a fit is kept. With under four
  /// batches there are none.
  bool isForValidation(size_t index) const { return index < originals() && isSetAside(index); }
  /// The originals that are, or are not, for validation.
  std::vector<size_t> indices(bool validation) const;

  /// Shrinks a tensor, given the places of its batch and of its value in their lists. The tensor
  /// lasts as long as the call.
  using Digest = std::function<Tensor(size_t, size_t, const Tensor&)>;
  /// Computes `values` of `model` for these batches, and calls `take` with the digests of each
  /// batch in turn. `digest` runs on any thread, so it should do the bulk of the work.
  void observe(const Model& model, const Values& values, const std::vector<size_t>& batches,
               const std::string& activity, const Digest& digest,
               const std::function<void(const Tensors&)>& take) const;

  /// Such as "128 of 10,000 samples, 16 of them for validation".
  std::string describe() const;

 private:
  Workers workers_;
  std::vector<Tensors> originals_;
  std::vector<size_t> fitted_;
  size_t copies_ = 0;
  size_t batchSize_;
  size_t available_;
  data::ImageLayout layout_;
};

/// The indices of the batches that a Calibration takes.
std::vector<size_t> chosenBatches(const data::Dataset& set);
/// Those of them that are for validation.
std::vector<size_t> validationBatches(const data::Dataset& set);

/// Position `index` of a sequence in [0, 1) that fills the range evenly as it goes.
inline double goldenSequence(size_t index) {
  return static_cast<double>(index * 0x9E3779B97F4A7C15U >> 11U) * 0x1p-53;
}

}  // namespace ceras::learn
