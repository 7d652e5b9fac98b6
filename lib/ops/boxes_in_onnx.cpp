// A Boxes layer in standard operators. It decodes every cell, and takes the images one by one,
// since NonMaxSuppression lists the boxes of a batch together.
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/patch_writer.hpp"
#include "ops/vision.hpp"

namespace ceras::ops {
namespace {

class BoxesSpeller : PatchWriter {
 public:
  explicit BoxesSpeller(const Node& layer) : layer_(layer), work_(boxesWorkOf(callOf(layer))) {
    if (work_.batch < 1) fail("its batch is open; fix it with --input-shape");
  }

  Patch run() {
    Refs sides;
    Refs scores;
    for (int64_t i = 0; i < work_.levelCount; ++i) {
      const auto [own, likelihoods] = work_.anchors > 0 ? withAnchors(i) : withoutAnchors(i);
      sides.push_back(own);
      scores.push_back(likelihoods);
    }
    const Ref allSides = concat(sides, 1);
    const Ref allScores = concat(scores, 1);
    Refs images;
    for (int64_t i = 0; i < work_.batch; ++i)
      images.push_back(bestOf(slice(allSides, 0, i, i + 1), slice(allScores, 0, i, i + 1)));
    replace(layer_.output(), add("Concat", images, {{"axis", int64_t{0}}}, layer_.name()));
    return std::move(*this);
  }

 private:
  /// As floats, in [batch, groups, cells, channels].
  Ref cellsOf(size_t operand, const kernels::Boxes::Map& map, int64_t groups) {
    const Value* x = layer_.input(operand);
    Ref reals = cast(x, DType::Float32);
    if (!isFloat(x->type().dtype))
      reals = add("Mul",
                  {add("Sub", {reals, number(static_cast<double>(map.zero))}), number(map.scale)});
    return transpose(reshape(reals, {work_.batch, groups, x->type().dim(1).value() / groups, -1}),
                     {0, 1, 3, 2});
  }

  /// x and y of the middle of each cell, in pixels.
  Ref middlesOf(const kernels::Boxes::Level& level) {
    std::vector<float> middles;
    for (int64_t i = 0; i < level.height * level.width; ++i) {
      for (const int64_t cell : {i % level.width, i / level.width})
        middles.push_back((static_cast<float>(cell) + 0.5F) * level.stride);
    }
    return numbers({level.height * level.width, 2}, middles);
  }

  Ref rowsOf(Ref x, int64_t width) { return reshape(x, {work_.batch, -1, width}); }

  /// The sides and the scores of each candidate of a level.
  std::pair<Ref, Ref> withAnchors(int64_t index) {
    const kernels::Boxes::Level& level = work_.levels.at(index);
    const Ref x = add("Sigmoid", {cellsOf(index, level.places, work_.anchors)});
    const Ref centre =
        add("Add", {scaled(slice(x, 3, 0, 2), number(2 * level.stride), number(-level.stride)),
                    middlesOf(level)});
    const Ref share = slice(x, 3, 2, 4);
    const Ref anchors = numbers({work_.anchors, 1, 2},
                                {level.anchors.begin(), level.anchors.begin() + 2 * work_.anchors});
    const Ref half = add("Mul", {add("Mul", {share, add("Add", {share, share})}), anchors});
    return {
        rowsOf(concat({add("Sub", {centre, half}), add("Add", {centre, half})}, 3), 4),
        rowsOf(add("Mul", {slice(x, 3, 5, 5 + work_.classes), slice(x, 3, 4, 5)}), work_.classes)};
  }

  std::pair<Ref, Ref> withoutAnchors(int64_t index) {
    const kernels::Boxes::Level& level = work_.levels.at(index);
    Ref distances = cellsOf(2 * index, level.places, 4);
    if (work_.bins > 1) {
      const Tensor steps = Tensor::of({work_.bins, 1}, indexRange(work_.bins)).as(DType::Float32);
      distances =
          add("MatMul", {add("Softmax", {distances}, {{"axis", int64_t{3}}}), constant(steps)});
    }
    const Ref middles = middlesOf(level);
    const float s = level.stride;
    return {scaled(rowsOf(transpose(distances, {0, 2, 1, 3}), 4), numbers({4}, {-s, -s, s, s}),
                   concat({middles, middles}, 1)),
            rowsOf(add("Sigmoid", {cellsOf(2 * index + 1, level.scores, 1)}), work_.classes)};
  }

  Ref mapped(Ref sides) {
    const auto [x, y] = work_.mappings;
    if (x.limit == 0) return sides;
    return within(scaled(sides, numbers({4}, {x.scale, y.scale, x.scale, y.scale}),
                         numbers({4}, {x.shift, y.shift, x.shift, y.shift})),
                  number(0), numbers({4}, {x.limit, y.limit, x.limit, y.limit}));
  }

  Ref bestOf(Ref sides, Ref scores) {
    constexpr int64_t kRow = kernels::Boxes::kRow;
    const Ref kinds = add("ArgMax", {scores}, {{"axis", int64_t{2}}});
    const Ref isBest = cast(add("Equal", {kinds, ints(indexRange(work_.classes))}), DType::Float32);
    const Ref chosen =
        add("NonMaxSuppression",
            {sides, transpose(add("Mul", {scores, isBest}), {0, 2, 1}), ints({work_.most}),
             numbers({1}, {work_.iou}), numbers({1}, {work_.confidence})});
    const Ref rows = reshape(
        concat({mapped(sides), reduce("ReduceMax", scores, 2, true), cast(kinds, DType::Float32)},
               2),
        {-1, kRow});
    const Ref filled = concat({gather(rows, 0, reshape(slice(chosen, 1, 2, 3), {-1})),
                               add("Expand", {number(0), ints({work_.most, kRow})})},
                              0);
    const Ref order =
        addWithResults(2, "TopK", {reshape(slice(filled, 1, 4, 5), {-1}), ints({work_.most})})[1];
    return reshape(gather(filled, 0, order), {1, work_.most, kRow});
  }

  const Node& layer_;
  kernels::Boxes work_;
};

}  // namespace

Patch expandBoxes(const Node& layer) { return BoxesSpeller(layer).run(); }

}  // namespace ceras::ops
