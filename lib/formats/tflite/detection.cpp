// The operator that ends most SSD models, in standard layers: it decodes the boxes, suppresses
// those that overlap, and lists the best.
#include <cmath>

#include "formats/tflite/call.hpp"
#include "ops/vision.hpp"

namespace ceras::tflite {
namespace {

class Detector {
 public:
  explicit Detector(const Call& call) : call_(call), build_(call.build) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(call.op.customOptions.data());
    // A copy is aligned.
    stored_.assign(bytes, bytes + call.op.customOptions.size());
    if (stored_.size() < 3 || !flexbuffers::VerifyBuffer(stored_.data(), stored_.size()))
      fail("its options are damaged");
    most_ = option("max_detections").AsInt32();
    if (most_ < 1 || most_ > ops::kMostBoxes)
      fail("max_detections must be from 1 to {}", ops::kMostBoxes);
    if (option("max_classes_per_detection").AsInt32() > 1)
      fail<Unsupported>("it gives a box several classes");
  }

  void translate() {
    const Value* boxes = decodedBoxes();
    const Value* scores = floatsOf(1);
    const int64_t listed = scores->type().dim(2).value();
    const int64_t classes = option("num_classes").AsInt32();
    if (classes < 1 || classes > listed) fail("num_classes does not fit its scores");
    scores =
        add("Transpose", {slice(scores, 2, listed - classes, listed)}, {{"perm", Ints{0, 2, 1}}});
    const bool isByClass = option("use_regular_nms").AsBool();
    const int64_t each =
        option("detections_per_class").IsNull() ? 100 : option("detections_per_class").AsInt32();
    const Value* ranked = isByClass ? scores : add("ReduceMax", {scores}, {{"axes", Ints{1}}});
    // Rows of the image, the class and the box. TFLite keeps a score that equals its threshold.
    const Value* chosen =
        add("NonMaxSuppression",
            {boxes, ranked, ints({isByClass ? each : most_}),
             real(option("nms_iou_threshold").AsFloat()),
             real(std::nextafter(option("nms_score_threshold").AsFloat(), -INFINITY))});
    const Value* index = add("Gather", {chosen, scalar(2)}, {{"axis", int64_t{1}}});
    const Value* kinds =
        isByClass ? add("Gather", {chosen, scalar(1)}, {{"axis", int64_t{1}}})
                  : rowsOf(reshape(add("ArgMax", {scores}, {{"axis", int64_t{1}}}), {-1}), index);
    const Value* found = add("GatherND", {ranked, chosen});
    const Value* table = add(
        "Concat", {rowsOf(reshape(boxes, {-1, 4}), index), column(floats(kinds)), column(found)},
        {{"axis", int64_t{1}}});
    // A last column of ones counts the rows, and rows of zeros fill the list up.
    table = add("Pad", {table, ints({0, 0, 0, 1}), build_.scalar(1)});
    table = add("Pad", {table, ints({0, 0, most_, 0})});
    const Value* ranks = add("Pad", {found, ints({0, most_}), build_.scalar(-INFINITY)});
    table =
        reshape(rowsOf(table, build_.move("TopK", {ranks, ints({most_})}, {}, 1)), {1, most_, 7});
    give(slice(table, 2, 0, 4), 0);
    give(reshape(slice(table, 2, 4, 5), {1, most_}), 1);
    give(reshape(slice(table, 2, 5, 6), {1, most_}), 2);
    give(reshape(add("ReduceSum", {slice(table, 2, 6, 7)}), {1}), 3);
  }

 private:
  flexbuffers::Reference option(const char* name) const {
    return flexbuffers::GetRoot(stored_).AsMap()[name];
  }

  const Value* add(const char* type, const Values& operands, Attrs attrs = {}) {
    return build_.add(type, operands, std::move(attrs));
  }
  const Value* ints(const Ints& numbers) { return build_.ints(numbers, "sizes"); }
  const Value* scalar(int64_t number) {
    return build_.constant(Tensor::ofInts({number}).reshaped({}), "index");
  }
  const Value* real(float number) {
    return build_.constant(Tensor::scalar(DType::Float32, number).reshaped({1}), "limit");
  }
  const Value* reshape(const Value* x, const Ints& shape) {
    return add("Reshape", {x, ints(shape)});
  }
  const Value* column(const Value* x) { return add("Unsqueeze", {x, ints({1})}); }
  const Value* floats(const Value* x) {
    return add("Cast", {x}, {{"to", static_cast<int64_t>(DType::Float32)}});
  }
  const Value* rowsOf(const Value* x, const Value* indices) { return add("Gather", {x, indices}); }
  const Value* slice(const Value* x, int64_t axis, int64_t first, int64_t end) {
    return add("Slice", {x, ints({first}), ints({end}), ints({axis})});
  }
  void give(const Value* y, size_t output) {
    call_.give({y, plan::rowMajor(y->type().rank())}, output);
  }

  const Value* floatsOf(size_t input) {
    const Value* x = build_.plain(call_.input(input)).value;
    if (x->type().rank() != 3 || !x->type().dim(0).is(1))
      fail("its boxes and scores must be one list each");
    if (!isQuantized(call_.info(input))) return x;
    Attrs attrs;
    Grid::storeInputs({call_.grid(input)}, attrs);
    return add("Dequantize", {x}, attrs);
  }

  /// Top, left, bottom and right, from a shift and a growth of each anchor.
  const Value* decodedBoxes() {
    const Value* anchors = build_.constant(call_.floats(2), "anchors");
    const std::vector<float> scales{option("y_scale").AsFloat(), option("x_scale").AsFloat(),
                                    option("h_scale").AsFloat(), option("w_scale").AsFloat()};
    const Value* codes = add(
        "Div", {slice(floatsOf(0), 2, 0, 4), build_.constant(Tensor::of({4}, scales), "scales")});
    const Value* sizes = slice(anchors, 1, 2, 4);
    const Value* shifts = add("Mul", {slice(codes, 2, 0, 2), sizes});
    const Value* centres = add("Add", {shifts, slice(anchors, 1, 0, 2)});
    const Value* grown = add("Mul", {add("Exp", {slice(codes, 2, 2, 4)}), sizes});
    const Value* halves = add("Mul", {grown, build_.scalar(0.5)});
    const Value* first = add("Sub", {centres, halves});
    return add("Concat", {first, add("Add", {centres, halves})}, {{"axis", int64_t{2}}});
  }

  const Call& call_;
  TermBuilder& build_;
  std::vector<uint8_t> stored_;
  int64_t most_ = 0;
};

}  // namespace

void addDetection(Translators& translators) {
  translators["TFLite_Detection_PostProcess"] = [](const Call& call) {
    Detector(call).translate();
  };
}

}  // namespace ceras::tflite
