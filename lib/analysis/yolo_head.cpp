// The layers behind the last Convs run on made-up maps. Even ones show the order of the levels, the
// strides and the anchors, and random ones then prove that the layers decode as YOLO does.
#include "analysis/yolo_head.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "eval/evaluator.hpp"
#include "eval/random.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"
#include "ops/quantized.hpp"
#include "ops/vision.hpp"

namespace ceras::analysis {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

bool followsSoftmax(const Value* x) {
  while (x->producer() && ops::movedOperands(*x->producer()) > 0) x = x->producer()->input(0);
  return x->producer() && x->producer()->is("Softmax");
}

/// Whether `x` is a Conv's image, perhaps cut, scaled, summed or, if `joined`, put together.
bool isMap(const Value* x, bool joined, int depth = 0) {
  constexpr int kDeepest = 6;
  const Node* layer = x->producer();
  if (!layer || !layer->op() || x->type().rank() != 4 || !x->type().isStatic() || depth > kDeepest)
    return false;
  if (ops::isIntegerLayer(*layer)) return true;
  if (ops::linearFormOf(*layer)) return !followsSoftmax(layer->input(0));
  const bool keepsCells =
      layer->op()->affine || ops::marksRounding(layer) ||
      (ops::has(layer, OpDef::Moves) && (joined || ops::movedOperands(*layer) == 1));
  return keepsCells && std::ranges::all_of(layer->inputs(), [&](const Value* read) {
           return !read || isComputable(read) ||
                  (read->type().dim(2).sameAs(x->type().dim(2)) &&
                   read->type().dim(3).sameAs(x->type().dim(3)) && isMap(read, joined, depth + 1));
         });
}

class HeadFinder {
 public:
  HeadFinder(const Value* output, bool joined, bool isByRow)
      : output_(output),
        rows_(output->type().dim(isByRow ? 1 : 2).value()),
        width_(output->type().dim(isByRow ? 2 : 1).value()),
        joined_(joined) {
    head_.output.isByRow = isByRow;
  }

  std::optional<YoloHead> run() {
    return findMaps() && countsFit() && findLevels() && decodesRight() ? std::optional(head_)
                                                                       : std::nullopt;
  }

 private:
  struct Level {
    size_t places;
    size_t scores;
    int64_t firstRow;
  };

  int64_t dimOf(size_t map, int64_t axis) const { return maps_[map]->type().dim(axis).value(); }
  int64_t cellsOf(size_t map) const { return dimOf(map, 2) * dimOf(map, 3); }

  bool findMaps() {
    constexpr size_t kMostValues = 2048;
    std::unordered_set<const Value*> seen{nullptr};
    for (Values pending{output_}; !pending.empty();) {
      const Value* x = pending.back();
      pending.pop_back();
      if (!seen.insert(x).second) continue;
      if (x->constant()) {
        constants_[x] = x->constant();
      } else if (isMap(x, joined_)) {
        maps_.push_back(x);
      } else if (x->producer() && seen.size() < kMostValues) {
        std::ranges::copy(GraphNode::of(*x->producer()).reads(), std::back_inserter(pending));
      } else {
        return false;
      }
    }
    return !maps_.empty() && maps_.size() <= size_t{2} * kernels::Boxes::kMostLevels;
  }

  bool countsFit() {
    int64_t cells = 0;
    for (size_t i = 0; i < maps_.size(); ++i) cells += cellsOf(i);
    const bool isAnchored =
        width_ > 5 && dimOf(0, 1) % width_ == 0 && cells * (dimOf(0, 1) / width_) == rows_;
    anchors_ = isAnchored ? dimOf(0, 1) / width_ : 0;
    head_.output.hasObjectness = isAnchored;
    head_.output.classes = width_ - (isAnchored ? 5 : 4);
    return head_.output.classes > 0 && anchors_ <= kernels::Boxes::kMostAnchors &&
           (isAnchored || cells == 2 * rows_);
  }

  /// Runs the layers on the maps that `make` gives.
  bool probe(const std::function<Tensor(size_t)>& make) {
    Bindings bindings = constants_;
    logits_.clear();
    for (const Value* map : maps_) {
      bindings[map] = make(logits_.size()).as(map->type().dtype);
      logits_.push_back(bindings[map].values<float>());
    }
    const Tensor result = evaluate({&output_, 1}, std::move(bindings)).results[0];
    if (result) results_ = result.values<float>();
    return static_cast<bool>(result);
  }
  bool probeEvenly(double step) {
    return probe([&](size_t i) {
      return ops::broadcastTo(Tensor::scalar(DType::Float32, step * static_cast<double>(i)),
                              maps_[i]->type().dims());
    });
  }
  float resultAt(int64_t row, int64_t column) const {
    return results_[head_.output.isByRow ? row * width_ + column : column * rows_ + row];
  }

  bool findLevels() {
    constexpr double kStep = 0.25;
    if (!probeEvenly(kStep)) return false;
    for (int64_t row = 0; row < rows_;) {
      const double score = resultAt(row, width_ - 1);
      const double index = std::round(std::log(score / (1 - score)) / kStep);
      if (!(index >= 0 && index < static_cast<double>(maps_.size()))) return false;
      Level level{static_cast<size_t>(index), static_cast<size_t>(index), row};
      for (size_t i = 0; i < maps_.size() && anchors_ == 0; ++i) {
        if (i != level.scores && dimOf(i, 2) == dimOf(level.scores, 2) &&
            dimOf(i, 3) == dimOf(level.scores, 3))
          level.places = i;
      }
      const int64_t channels = dimOf(level.places, 1);
      row += cellsOf(level.scores) * std::max<int64_t>(anchors_, 1);
      levels_.push_back(level);
      const bool fits = anchors_ > 0
                            ? channels == anchors_ * width_
                            : channels % 4 == 0 && channels == dimOf(levels_[0].places, 1) &&
                                  dimOf(level.scores, 1) == head_.output.classes;
      if (!fits || row > rows_ || levels_.size() > kernels::Boxes::kMostLevels) return false;
    }
    if (!probeEvenly(0)) return false;
    for (const Level& level : levels_) {
      head_.maps.push_back(maps_[level.places]);
      if (anchors_ == 0) head_.maps.push_back(maps_[level.scores]);
      head_.strides.push_back(std::round(2 * resultAt(level.firstRow, 0)));
      for (int64_t i = 0; i < 2 * anchors_; ++i)
        head_.anchors.push_back(
            resultAt(level.firstRow + i / 2 * cellsOf(level.places), 2 + i % 2));
    }
    return std::ranges::min(head_.strides) > 0;
  }

  /// What YOLO gives in `column` for the candidate `index` of a level.
  double decoded(size_t number, int64_t index, int64_t column) const {
    const Level& level = levels_[number];
    const int64_t cells = cellsOf(level.places);
    const int64_t cell = index % cells;
    const auto logit = [&](size_t map, int64_t channel) {
      return logits_[map][(index / cells * width_ + channel) * cells + cell];
    };
    if (column >= 4) return sigmoid(logit(level.scores, anchors_ > 0 ? column : column - 4));
    const int64_t axis = column % 2;
    const int64_t place = axis == 0 ? cell % dimOf(level.places, 3) : cell / dimOf(level.places, 3);
    const double middle = static_cast<double>(place) + 0.5;
    if (anchors_ > 0) {
      const double share = 2 * sigmoid(logit(level.places, column));
      return column < 2
                 ? (middle + share - 1) * head_.strides[number]
                 : share * share * head_.anchors[2 * (number * anchors_ + index / cells) + axis];
    }
    const int64_t bins = dimOf(level.places, 1) / 4;
    const auto distance = [&](int64_t side) -> double {
      double sum = 0;
      double moment = 0;
      for (int64_t bin = 0; bin < bins; ++bin) {
        sum += std::exp(logit(level.places, side * bins + bin));
        moment += std::exp(logit(level.places, side * bins + bin)) * static_cast<double>(bin);
      }
      return bins == 1 ? logit(level.places, side) : moment / sum;
    };
    return head_.strides[number] * (column < 2 ? middle + (distance(axis + 2) - distance(axis)) / 2
                                               : distance(axis + 2) + distance(axis));
  }

  bool decodesRight() {
    Random random(1);
    if (!probe(
            [&](size_t i) { return random.tensor(DType::Float32, maps_[i]->type().dims(), 1, 0); }))
      return false;
    const double tolerance = bitsOf(output_->type().dtype) < 32 ? 2e-2 : 1e-4;
    size_t level = 0;
    for (int64_t row = 0; row < rows_; ++row) {
      if (level + 1 < levels_.size() && row == levels_[level + 1].firstRow) ++level;
      for (int64_t column = 0; column < width_; ++column) {
        const double want = decoded(level, row - levels_[level].firstRow, column);
        const double size = column < 4 ? std::abs(want) + 8 * head_.strides[level] : 1;
        if (!(std::abs(resultAt(row, column) - want) <= tolerance * size)) return false;
      }
    }
    return true;
  }

  const Value* output_;
  int64_t rows_;
  int64_t width_;
  bool joined_;
  Values maps_;
  Bindings constants_;
  /// For each cell; 0 for a head with none.
  int64_t anchors_ = 0;
  std::vector<Level> levels_;
  /// Of the last probe.
  std::vector<std::vector<float>> logits_;
  std::vector<float> results_;
  YoloHead head_;
};

}  // namespace

std::optional<YoloHead> yoloHeadOf(const Graph& graph) {
  const Value* y = graph.outputs().empty() ? nullptr : graph.outputs()[0];
  if (!y || y->type().rank() != 3 || !y->type().isStatic() || !isFloat(y->type().dtype) ||
      product(y->type().dims()) == 0)
    return std::nullopt;
  for (const bool joined : {false, true}) {
    for (const bool isByRow : {true, false}) {
      if (auto head = HeadFinder(y, joined, isByRow).run()) return head;
    }
  }
  return std::nullopt;
}

std::optional<BoxOutput> boxOutputOf(const Graph& graph) {
  if (const auto head = yoloHeadOf(graph)) return head->output;
  if (graph.outputs().empty()) return std::nullopt;
  const TensorType& y = graph.outputs()[0]->type();
  const bool isFinal = y.rank() == 3 && y.dim(2).is(kernels::Boxes::kRow);
  const bool isListed = y.rank() == 2 && y.dim(1).is(kernels::Boxes::kRow + 1);
  const auto selects = [&](const GraphNode* layer) {
    return layer->is("NonMaxSuppression") || (isFinal && (layer->is("TopK") || layer->is("Boxes")));
  };
  if (!isFloat(y.dtype) || (!isFinal && !isListed) ||
      std::ranges::none_of(executionOrder(graph.outputs().first(1), {}), selects))
    return std::nullopt;
  return BoxOutput{isFinal ? BoxOutput::Final : BoxOutput::Listed};
}

}  // namespace ceras::analysis
