// Test vectors: every integer of one inference, for a circuit's test bench.
#pragma once

#include "support/folder.hpp"
#include "support/json_tree.hpp"
#include "target/target.hpp"

namespace ceras::vectors {

struct Vector {
  /// Its key in the manifest, and the name of its files without an extension.
  std::string name;
  std::string stem;
  /// As int64.
  Tensor values;
  int64_t bits;
  /// More for the manifest.
  JsonTree facts;
  /// It has four axes, and its files have axis 1 last.
  bool channelsLast = false;

  /// `values` in the order of its files.
  Tensor inFileOrder() const;
};

struct Inference {
  struct Layer {
    const GraphNode* node;
    JsonTree entry = JsonTree::object();
    /// What it computes, as indices of `vectors`; the output is the last.
    std::vector<size_t> results;
    Tensors operands;
  };

  /// One call of a unit.
  struct UnitCall {
    JsonTree entry = JsonTree::object();
    std::vector<Layer> layers;
  };

  /// `model` must outlive it. `target` may be null. Throws Error if there is no integer layer.
  Inference(const Model& model, const Tensors& inputs, const target::Target* target);

  std::vector<Vector> vectors;
  std::vector<Layer> layers;
  std::vector<UnitCall> jobs;
  /// The model whose layers the jobs have.
  std::shared_ptr<Model> tiled;
};

struct FileOptions {
  /// Written besides the files for $readmemh: any of extraFormats().
  std::vector<std::string> formats;
  /// The first value of a word is in its lowest bits.
  int64_t valuesPerWord = 1;
};
const std::vector<std::string>& extraFormats();

void addFiles(const Inference& inference, const FileOptions& options, OutputFolder& folder);

struct Comparison {
  size_t files = 0;
  /// The first difference, and what it looks like; empty if there is none.
  std::string difference;
};
/// With the files in `folder` that are named as the results' own. Throws Error if there are none.
Comparison compare(const Inference& inference, const std::string& folder, int64_t valuesPerWord);

}  // namespace ceras::vectors
