// GridSample.
#include "ops/common.hpp"
#include "ops/magnitudes.hpp"

namespace ceras::ops {
namespace {

using kernels::Warp;

Types inferGridSample(const OpCall& call) {
  const TensorType& x = call.type(0);
  const TensorType& grid = call.type(1);
  const int64_t rank = x.shape ? x.rank() : grid.rank();
  if (rank < 0) return {{x.dtype}};
  if (rank < 3) fail("the input must have batch, channel and spatial axes, but has rank {}", rank);
  expectRank(call, 1, rank, "the grid");
  unify(rank - 2, grid.dim(rank - 1), "the input's spatial axes and the grid's coordinates");
  Shape shape{unify(x.dim(0), grid.dim(0), "the batches of the input and of the grid"), x.dim(1)};
  for (int64_t axis = 1; axis < rank - 1; ++axis) shape.push_back(grid.dim(axis));
  return {{x.dtype, shape}};
}

Arrays lowerGridSample(const CallSite& site) {
  const Attrs& attrs = site.call.attrs;
  const Warp::Mode mode = attrs.text("mode").ends_with("linear")  ? Warp::Linear
                          : attrs.text("mode").ends_with("cubic") ? Warp::Cubic
                                                                  : Warp::Nearest;
  const Warp::Padding padding = attrs.text("padding_mode") == "zeros"    ? Warp::Zeros
                                : attrs.text("padding_mode") == "border" ? Warp::Border
                                                                         : Warp::Reflection;
  if (site.operands[0].size() == 0) fail("the image {} is empty", site.call.type(0).str());
  const auto sampledIn = [&](DType dtype) {
    return site.finish(site.build.warp(site.operand(0, dtype), site.operand(1, dtype), mode,
                                       padding, attrs.integer("align_corners") != 0));
  };
  Arrays y = sampledIn(site.build.floatType(site.operands[0].dtype()));
  if (!site.call.portable) return y;

  constexpr double kFarOutside = 16;
  refuseToFoldIf(mode == Warp::Cubic && padding == Warp::Border, site.call,
                 "cubic sampling at a border");
  refuseToFoldIf(bitsOf(site.operands[1].dtype()) == 16, site.call,
                 "how to round a 16-bit grid's positions");
  refuseToFoldIf(leavesRange(site.call.value(0), 0, kMostSquarable), site.call, "huge values");
  refuseToFoldIf(leavesRange(site.call.value(1), 0, kFarOutside), site.call,
                 "points far outside the image");
  refuseToFoldIf(mode == Warp::Nearest &&
                     site.build.tensor(y[0]).as(DType::Float32) !=
                         site.build.tensor(sampledIn(DType::Float32)[0]).as(DType::Float32),
                 site.call, "a point that is nearly halfway between two pixels");
  return y;
}

/// Before opset 20 the modes were "bilinear" and "bicubic".
OpDef defineGridSample(int since, int until, const std::string& prefix) {
  return {
      .name = "GridSample",
      .since = since,
      .until = until,
      .operands = {operand("x"), operand("grid")},
      .attrs = {textAttr("mode", prefix + "linear"), textAttr("padding_mode", "zeros"),
                intAttr("align_corners", 0)},
      .accepts =
          [prefix](const Attrs& attrs) {
            const std::string& mode = attrs.text("mode");
            const std::string& padding = attrs.text("padding_mode");
            return (mode == "nearest" || mode == prefix + "linear" || mode == prefix + "cubic") &&
                   (padding == "zeros" || padding == "border" || padding == "reflection");
          },
      .infer = inferGridSample,
      .run = Lowered{lowerGridSample},
      .routes =
          [](const OpCall&, const Types&) {
            return AxisRoutes{{0, 0, 0, 0}, {1, 0, 0, 0}};
          }};
}

}  // namespace

void addGridSample(OpRegistry& registry) {
  registry.add(defineGridSample(16, 19, "bi"));
  registry.add(defineGridSample(20, kLastOpset, ""));
}

}  // namespace ceras::ops
