// Recognizes a detector by what its last layers compute, however they are spelled or named.
#pragma once

#include "ir/graph.hpp"

namespace ceras::analysis {

/// For messages.
inline constexpr std::string_view kKnownDetectors =
    "YOLO heads with anchors and objectness, as of v5 and v7, those without, as of v8 and 11, and "
    "models that end in TopK or NonMaxSuppression and give final boxes";

/// How a model's first output lists boxes. They are in the pixels of its input.
struct BoxOutput {
  enum Kind {
    /// For each cell: the centre, the size, perhaps the objectness, and each class's score.
    Candidates,
    /// [batch, N, 6]: left, top, right, bottom, confidence and class.
    Final,
    /// [N, 7]: the image, those four sides, class and confidence.
    Listed,
  };

  Kind kind = Candidates;
  /// Whether the numbers of a box are the last axis.
  bool isByRow = true;
  bool hasObjectness = false;
  /// 0 for final boxes.
  int64_t classes = 0;
};

/// The operands and attributes of the Boxes layer that could take its place.
struct YoloHead {
  BoxOutput output;
  Values maps;
  std::vector<float> strides;
  std::vector<float> anchors;
};

/// These need fixed sizes.
std::optional<YoloHead> yoloHeadOf(const Graph& graph);
std::optional<BoxOutput> boxOutputOf(const Graph& graph);

}  // namespace ceras::analysis
