// Samples and their labels, as batches that are read when they are asked for.
#pragma once

#include "data/image_reader.hpp"
#include "data/labels.hpp"
#include "ir/model.hpp"

namespace ceras::data {

struct DatasetOptions {
  Preprocessing preprocessing;
  /// With --pixel-input: the input as it was before the model took the preprocessing over.
  std::optional<ImageLayout> formerInput;
  /// How a dynamic batch is filled from an array. Single takes one sample at a time unless the
  /// model may mix them, and AlwaysSingle even then.
  enum Batching { Single, AlwaysSingle, Whole } batching = Single;
  /// Inputs may be left out, and an array has to have its input's rank.
  bool forRunning = false;
  /// One for each input that takes images. Datasets with the same options share them, so a file
  /// that is in both is decoded once.
  using Readers = std::map<std::string, std::shared_ptr<ImageReader>>;
  std::shared_ptr<Readers> readers = std::make_shared<Readers>();
};

class Dataset {
 public:
  /// Each argument is a .npy file, a .npz file or a folder of images, after an optional "NAME="
  /// that names an input. Errors name the file.
  Dataset(const Model& model, const std::vector<std::string>& arguments,
          const DatasetOptions& options);

  size_t samples() const { return samples_; }
  size_t batches() const { return batches_; }
  size_t batchSize() const { return batchSize_; }
  /// The last batch may be filled up with copies, which this does not count.
  size_t samplesIn(size_t batch) const {
    return std::min(batchSize_, samples_ - batch * batchSize_);
  }
  /// One tensor for each input of the model; null for one that no file gives. Any thread may ask.
  Tensors batch(size_t index) const;
  /// What `result` holds for the samples that a batch counts.
  Tensor withoutFilling(const Tensor& result, size_t batch) const;
  /// For messages, such as "'photos/cat.jpg'" or "sample 7 of 'x.npy'".
  std::string nameOf(size_t batch) const;
  /// The path of its image in the folder; empty for a row of an array.
  std::string nameOfSample(size_t sample) const;

  /// Replaces those from sub-folders, or from an array `label` or `labels`.
  void readLabels(const std::string& path);
  /// None, or one for each sample.
  const Labels& labels() const { return labels_; }
  /// Why what looked like labels is none; else empty.
  const std::string& whyUnlabelled() const { return whyUnlabelled_; }

  /// Whether any input comes from a folder.
  bool hasImages() const { return folder_ != nullptr; }
  /// Null if none does.
  const ImageFolder* folder() const { return folder_.get(); }
  /// Where the sample's image lies in the input. An array is its own image.
  Window windowOf(size_t sample) const;

  /// The files that it reads.
  const std::vector<std::string>& files() const { return files_; }
  /// For each folder: what was assumed about its images.
  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  /// What one input gets.
  struct Column {
    std::string path;
    int64_t rows = 0;
    /// The shape of a batch, which is empty for a scalar.
    Ints shape;
    /// Whether the first axis of that is still to be chosen.
    bool open = false;
    /// So many rows from `first` on, in the input's dtype.
    std::function<Tensor(int64_t first, int64_t count)> read;

    int64_t batchSize() const { return shape.empty() ? 1 : shape[0]; }
  };
  class Loader;

  void cutBatches(const Model& model, DatasetOptions::Batching batching);

  std::vector<Column> columns_;
  std::shared_ptr<const ImageFolder> folder_;
  std::shared_ptr<ImageReader> reader_;
  Window wholeInput_{Placing::whole(1), Placing::whole(1)};
  size_t samples_ = 1;
  size_t batches_ = 1;
  size_t batchSize_ = 1;
  Labels labels_;
  std::string whyUnlabelled_;
  std::vector<std::string> files_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

/// An empty name stands for the only input that has no fallback. Throws Error, with a suggestion.
GraphValue& inputNamed(const Graph& graph, const std::string& name);

}  // namespace ceras::data
