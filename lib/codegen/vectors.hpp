// Test vectors: every integer of one inference, for a circuit's test bench.
#pragma once

#include "runtime/planner.hpp"
#include "support/folder.hpp"
#include "support/json.hpp"

namespace ceras::vectors {

struct Vector {
  /// Its key in the manifest, and the name of its files without an extension.
  std::string name;
  std::string stem;
  /// As int64.
  Tensor values;
  int64_t bits;
  /// More for the manifest.
  JsonObject facts;
};

struct Inference {
  struct Layer {
    const GraphNode* node;
    JsonObject entry;
    /// What it computes, as indices of `vectors`; the output is the last.
    std::vector<size_t> results;
    Tensors operands;
  };

  /// `model` must outlive it. Throws Error if that has no integer layer.
  Inference(const Model& model, const Tensors& inputs,
            const std::unordered_map<std::string, Assignment>& assignments);

  std::vector<Vector> vectors;
  std::vector<Layer> layers;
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
