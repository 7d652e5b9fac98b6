#include <algorithm>

#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/patch_writer.hpp"
#include "ops/vision.hpp"

namespace ceras::ops {
namespace {

using kernels::Frame;
using kernels::Resample;

template <class Enum>
Enum choiceIn(const Attrs& attrs, std::string_view key, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, attrs.text(key));
  if (found == names.end()) fail("'{}' must be one of {}", key, join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

Frame frameWorkOf(const OpCall& call) {
  constexpr int64_t kLongestSide = int64_t{1} << 16U;
  const auto format = choiceIn<Frame::Format>(call.attrs, "format", frameFormatNames());
  const TensorType& x = call.type(0);
  const int64_t bytes = format == Frame::Yuyv ? 2 : 3;
  if (x.dtype != DType::UInt8 || x.rank() != 4 || !x.dim(3).is(bytes))
    fail("it takes uint8[batch,height,width,{}], not {}", bytes, x.str());
  const Ints own{x.dim(1).value(), x.dim(2).value()};
  const Ints& size = call.attrs.ints("size");
  const Ints& scaled = call.attrs.ints("scaled");
  for (const Ints* pair : {&own, &size, &scaled}) {
    if (pair->size() != 2 || std::ranges::min(*pair) < 1 || std::ranges::max(*pair) > kLongestSide)
      fail("the frame, 'size' and 'scaled' need a height and a width from 1 to {}",
           withCommas(kLongestSide));
  }
  if (format == Frame::Yuyv && own[1] % 2 != 0) fail("a yuyv frame has an even width");
  const int64_t channels = call.attrs.integer("channels");
  if (channels != 1 && channels != 3) fail("'channels' must be 1 or 3");
  return {format,
          x.dim(0).value(),
          size[0],
          size[1],
          {kernels::Type::UInt8,
           choiceIn<Resample::Interpolation>(call.attrs, "interpolation", interpolationNames()),
           channels, Resample::Span::middleOf(own[0], scaled[0], size[0]),
           Resample::Span::middleOf(own[1], scaled[1], size[1])}};
}

/// In float32, which differs from the kernel by at most a level or two.
class FrameSpeller : PatchWriter {
 public:
  explicit FrameSpeller(const Node& layer) : layer_(layer), work_(frameWorkOf(callOf(layer))) {}

  Patch run() {
    const Resample& scaling = work_.resample;
    Ref x = cast(layer_.input(0), DType::Float32);
    if (work_.format == Frame::Bgr) x = gather(x, 3, ints({2, 1, 0}));
    if (work_.format == Frame::Yuyv) x = fromYuyv(x);
    if (scaling.channels == 1) {
      const auto& weights = kernels::kGreyWeights;
      x = add("MatMul", {x, numbers({3, 1}, {weights.begin(), weights.end()})});
      x = bytesOf(add("Mul", {x, number(0x1p-16)}));
    }
    x = filtered(filtered(x, 2, scaling.columns), 1, scaling.rows);
    const int64_t top = scaling.rows.marginIn(work_.height);
    const int64_t left = scaling.columns.marginIn(work_.width);
    x = add("Pad", {x,
                    ints({0, top, left, 0, 0, work_.height - top - scaling.rows.count,
                          work_.width - left - scaling.columns.count, 0}),
                    number(kernels::kPaddingGrey)});
    replace(layer_.output(),
            add("Cast", {x}, {{"to", static_cast<int64_t>(DType::UInt8)}}, layer_.name()));
    return std::move(*this);
  }

 private:
  Ref bytesOf(Ref x) {
    return within(add("Floor", {add("Add", {x, number(0.5)})}), number(0), number(UINT8_MAX));
  }

  Ref fromYuyv(Ref x) {
    const Ref colours = add("Sub", {slice(x, 3, 1, 2), number(128)});
    Refs parts{add("Relu", {add("Sub", {slice(x, 3, 0, 1), number(16)})})};
    for (const int64_t which : {0, 1}) {
      Ints columns = indexRange(work_.resample.columns.in);
      for (int64_t& column : columns) column = column / 2 * 2 + which;
      parts.push_back(gather(colours, 2, ints(columns)));
    }
    std::vector<float> matrix;
    for (const auto& row : Frame::kFromYuv) matrix.insert(matrix.end(), row.begin(), row.end());
    return bytesOf(add("MatMul", {concat(parts, 3), numbers({3, 3}, matrix)}));
  }

  Ref filtered(Ref x, int64_t axis, const Resample::Span& span) {
    const int64_t taps = kernels::tapsOf(span, work_.resample.interpolation);
    Ints positions(span.count * taps);
    std::vector<float> weights(positions.size());
    kernels::listTaps(span, work_.resample.interpolation, positions.data(), weights.data());
    Ints shape{span.count, taps};
    const Ref read = gather(x, axis, constant(Tensor::of(shape, positions)));
    shape.resize(5 - axis, 1);
    return bytesOf(
        reduce("ReduceSum", add("Mul", {read, numbers(shape, weights)}), axis + 1, false));
  }

  const Node& layer_;
  Frame work_;
};

}  // namespace

const std::vector<std::string>& frameFormatNames() {
  static const std::vector<std::string> names{"rgb", "bgr", "yuyv"};
  return names;
}

const std::vector<std::string>& interpolationNames() {
  static const std::vector<std::string> names{"bilinear", "bicubic", "opencv"};
  return names;
}

void addFrame(OpRegistry& registry) {
  registry.add({.name = "Frame",
                .domain = std::string(kVisionDomain),
                .operands = {operand("x")},
                .attrs = {textAttr("format", "rgb"), requiredAttr("size", Ints()),
                          requiredAttr("scaled", Ints()), intAttr("channels", 3),
                          textAttr("interpolation", "bilinear")},
                .infer = [](const OpCall& call) -> Types {
                  const Frame work = frameWorkOf(call);
                  return {{DType::UInt8, Shape{call.type(0).dim(0), work.height, work.width,
                                               work.resample.channels}}};
                },
                .run = Lowered{[](const CallSite& site) {
                  return Arrays{site.build.frame(frameWorkOf(site.call), site.operands[0])};
                }},
                .expand = [](const Node& layer) { return FrameSpeller(layer).run(); },
                .routes = batchAxis});
}

}  // namespace ceras::ops
