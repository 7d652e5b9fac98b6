// The layers that one job of a unit runs, and what a part of their result needs of each operand.
#pragma once

#include <array>

#include "analysis/linear.hpp"
#include "kernels/kernels.hpp"
#include "quant/sizes.hpp"
#include "schedule/pipeline.hpp"
#include "target/target.hpp"

namespace ceras::schedule {

using target::Channels;
using target::hasFunction;
using target::hasType;
using target::isAnyOf;
using target::Limit;
using target::paddableChannels;
using target::Target;
using target::Unit;

struct Span {
  int64_t first = 0;
  int64_t count = 1;

  bool operator==(const Span&) const = default;
};

/// A part of a tensor, along its first three axes.
using Tile = std::array<Span, 3>;
enum Side { kImages, kChannels, kRows };

using Layers = std::vector<const Node*>;

/// Null unless the layer has one result, and that has one reader.
const Node* soleReader(const Node& layer);

class Chain {
 public:
  struct Operand {
    /// Null if it is omitted, or will only exist once the layer is quantized.
    const Value* value = nullptr;
    /// It is the result of the stage before.
    bool chained = false;
    /// It is cut as the stage's input is, and not as its result.
    bool isInput = false;
    /// It is the same in every inference.
    bool isWeight = false;
    /// Its axis for each Side; negative where it is needed whole.
    std::array<int, 3> axes{-1, -1, -1};
    /// For one index along each of those axes.
    int64_t bytes = 0;
  };

  struct Stage {
    const Node* layer;
    std::vector<Operand> operands;
    Tile in;
    Tile out;
    /// Outputs and inputs are cut at whole groups.
    int64_t groups = 1;
    std::optional<kernels::Axis> rows;
    double macs = 0;

    Tile inputOf(const Tile& result) const;
    /// Above and below, for these rows of the result.
    std::array<int64_t, 2> padsOf(const Span& result) const;
  };

  /// With `padded`, the first layer has those channels.
  Chain(const Layers& layers, const quant::SizeModel& sizes,
        const std::optional<Channels>& padded = {});

  const std::vector<Stage>& stages() const { return stages_; }
  bool isStatic() const { return static_; }
  const Tile& whole() const { return stages_.back().out; }
  /// A tile's count along `side` is a multiple of this.
  int64_t grain(Side side) const { return grains_[side]; }

  /// The part of each stage's result that `tile` of the last needs.
  std::vector<Tile> partsOf(const Tile& tile) const;
  JobLoad loadOf(Tile tile) const;
  double macsOf(const Tile& tile) const { return loadOf(tile).macs; }
  /// Equal for chains that are cut and counted alike.
  Ints signature() const;

 private:
  void add(const Node& layer, const Values& operands);
  void describe(Stage& stage);
  void describeProduct(Stage& stage, const analysis::LinearLayer& layer) const;
  void measure(Stage& stage) const;
  void widen(Channels padded);

  /// Only for the constructor.
  const quant::SizeModel* sizes_;
  std::vector<Stage> stages_;
  /// What stands for the last result outside a fused layer.
  const Value* last_ = nullptr;
  bool static_ = true;
  std::array<bool, 3> cuts_{true, true, true};
  std::array<int64_t, 3> grains_{1, 1, 1};
  /// For one index along each Side.
  int64_t resultCount_ = 0;
  int64_t resultBytes_ = 0;
};

}  // namespace ceras::schedule
