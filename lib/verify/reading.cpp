#include "verify/reading.hpp"

#include <algorithm>
#include <cmath>

#include "metrics/classes.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "runtime/runner.hpp"

namespace ceras {
namespace {

using analysis::BoxOutput;

Tensor sampleOf(const Tensor& batch, int64_t index) {
  const Ints shape(batch.shape().begin() + 1, batch.shape().end());
  if (index >= batch.shape()[0]) fail<Unsupported>("the first output has no row for each sample");
  return batch.part(index * product(shape), product(shape)).reshaped(shape);
}

bool isFiniteBox(const metrics::Box& box) { return std::isfinite(box.area()); }

}  // namespace

Reading::Reading(const Model& model, const Tensors& example, std::optional<Task> task) {
  if (task == Task::Classify) return;
  const Model fixed = withInputsLike(model.clone(), example);
  frame_ = data::frameWindowOf(model.graph);
  if (task == Task::Segment && !fixed.graph.outputs().empty()) {
    expectMasks(*fixed.graph.outputs()[0], example);
  } else if (const auto boxes = analysis::boxOutputOf(fixed.graph)) {
    task_ = Task::Detect;
    boxes_ = *boxes;
    classes_ = boxes->classes;
    if (boxes->kind == BoxOutput::Final) frame_.reset();
  } else if (task) {
    fail("the layout of the model's first output is not known; those that are known are {}",
         analysis::kKnownDetectors);
  }
}

void Reading::expectMasks(const Value& output, const Tensors& example) {
  const TensorType& y = output.type();
  const auto image = std::ranges::find(example, 4, &Tensor::rank);
  if (!y.isStatic() || y.rank() < 3 || y.rank() > 4 || !isNumeric(y.dtype) ||
      image == example.end())
    fail(
        "a segmenter takes images, and gives scores or a class for each pixel; the first output is "
        "{}",
        y.str());
  task_ = Task::Segment;
  const Ints in = frame_ ? Ints{1, 1, frame_->rows.input, frame_->columns.input} : image->shape();
  const Ints out = y.dims();
  const size_t rows = in[3] <= 4 && in[1] > 4 ? 1 : 2;
  const auto isImageAt = [&](size_t axis) {
    return out[axis] * in[rows + 1] == out[axis + 1] * in[rows];
  };
  masksAreChannelsLast_ = y.rank() == 4 && isImageAt(1) && !isImageAt(2);
  const int64_t channels = y.rank() == 4 ? out[masksAreChannelsLast_ ? 3 : 1] : 1;
  if (channels >= metrics::Mask::kIgnored) fail("it has too many classes for a mask: {}", channels);
  classes_ = channels > 1 ? channels : isFloat(y.dtype) ? 2 : 0;
  const Node* last = output.producer();
  while (last && ops::movedOperands(*last) > 0) last = last->input(0)->producer();
  const auto activation = last ? ops::activationOf(*last) : std::nullopt;
  if (activation && activation->kind == ops::Activation::Sigmoid) threshold_ = 0.5;
}

metrics::BoxList Reading::candidatesIn(const Tensor& sample, const BoxLimits& limits) const {
  const Tensor rows =
      (boxes_.isByRow ? sample : ops::transposed(sample, {1, 0})).as(DType::Float32);
  metrics::BoxList boxes;
  for (int64_t first = 0; first < rows.size(); first += rows.shape()[1]) {
    const std::span row(rows.data<float>() + first, rows.shape()[1]);
    const float objectness = boxes_.hasObjectness ? row[4] : 1;
    const auto scores = row.last(classes_);
    const int64_t best =
        limits.takesEveryClass ? -1 : std::ranges::max_element(scores) - scores.begin();
    for (int64_t kind = 0; kind < classes_ && objectness > limits.confidence; ++kind) {
      const double confidence = objectness * scores[kind];
      if (confidence > limits.confidence && (best < 0 || kind == best)) {
        boxes.push_back({row[0] - row[2] / 2, row[1] - row[3] / 2, row[0] + row[2] / 2,
                         row[1] + row[3] / 2, kind, confidence});
      }
    }
  }
  std::erase_if(boxes, std::not_fn(isFiniteBox));
  return metrics::suppressed(std::move(boxes), limits.iou, limits.most);
}

metrics::BoxList Reading::finalBoxesIn(const Tensor& output, int64_t index,
                                       const BoxLimits& limits) const {
  const bool isListed = boxes_.kind == BoxOutput::Listed;
  const std::vector<double> numbers =
      (isListed ? output : sampleOf(output, index)).values<double>();
  metrics::BoxList boxes;
  for (size_t first = 0; first < numbers.size(); first += output.shape().back()) {
    if (isListed && numbers[first] != static_cast<double>(index)) continue;
    const double* row = &numbers[first + (isListed ? 1 : 0)];
    const double kind = row[isListed ? 4 : 5];
    const double confidence = row[isListed ? 5 : 4];
    if (confidence > limits.confidence && data::isClass(kind))
      boxes.push_back({row[0], row[1], row[2], row[3], static_cast<int64_t>(kind), confidence});
  }
  std::erase_if(boxes, std::not_fn(isFiniteBox));
  return metrics::suppressed(std::move(boxes), INFINITY, limits.most);
}

metrics::Mask Reading::maskIn(const Tensor& sample) const {
  const Tensor cells =
      sample.rank() == 2 || masksAreChannelsLast_ ? sample : ops::transposed(sample, {1, 2, 0});
  const std::vector<double> numbers = cells.values<double>();
  metrics::Mask mask{cells.shape()[0], cells.shape()[1]};
  if (cells.rank() == 3 && cells.shape()[2] > 1) {
    const Ints answers = metrics::answersIn(numbers, cells.shape()[2]);
    mask.classes.assign(answers.begin(), answers.end());
    return mask;
  }
  for (const double number : numbers) {
    mask.classes.push_back(isFloat(sample.dtype())
                               ? uint16_t{number > threshold_}
                               : static_cast<uint16_t>(std::clamp<double>(number, 0, UINT16_MAX)));
  }
  return mask;
}

data::Marks Reading::marksIn(const Tensor& output, int64_t index, data::Window window,
                             const BoxLimits& limits) const {
  if (frame_) window = {window.rows.within(frame_->rows), window.columns.within(frame_->columns)};
  if (task_ == Task::Segment) return {{}, maskIn(sampleOf(output, index)), window};
  return {window.inImage(boxes_.kind == BoxOutput::Candidates
                             ? candidatesIn(sampleOf(output, index), limits)
                             : finalBoxesIn(output, index, limits)),
          {},
          window};
}

std::vector<std::string> classNamesOf(const Model& model) {
  std::vector<std::string> names;
  for (const auto& [key, text] : model.notes.metadata) {
    // Such as {0: 'person', 1: "men's hat"}.
    for (size_t open = text.find_first_of("'\""); key == "names" && open != std::string::npos;) {
      const size_t close = text.find(text[open], open + 1);
      if (close == std::string::npos) break;
      names.push_back(text.substr(open + 1, close - open - 1));
      open = text.find_first_of("'\"", close + 1);
    }
  }
  return names;
}

}  // namespace ceras
