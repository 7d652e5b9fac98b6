#include "tool/run/drawings.hpp"

#include <algorithm>

#include "data/decoders/decoders.hpp"
#include "runtime/runner.hpp"
#include "support/text.hpp"

namespace ceras {

Drawings::Drawings(const std::string& path, const Model& model, const data::Dataset& set,
                   const Tensors& example)
    : set_(set),
      model_(partOf(model, {})),
      reading_(model, example, std::nullopt),
      folder_(path, model.files) {
  const auto isImage = [](const GraphValue* x) { return data::ImageLayout::fits(*x); };
  if (set.files().empty() || std::ranges::none_of(model.graph.inputs(), isImage))
    fail("it needs grey or colour images as --input");
  if (reading_.task() == Task::Detect) return;
  const auto& outputs = model.graph.outputs();
  const TensorType y = outputs.empty() ? TensorType() : outputs[0]->type();
  if (y.rank() != 4 && (y.rank() != 3 || isFloat(y.dtype)))
    fail("the first output is neither a mask nor boxes that are known, which are those of {}",
         analysis::kKnownDetectors);
  reading_ = Reading(model, example, Task::Segment);
}

std::vector<std::string> Drawings::drawn(size_t batch, const Tensor& output) const {
  constexpr int64_t kLongestSide = 2048;
  std::vector<std::string> files;
  for (size_t i = 0; i < set_.samplesIn(batch); ++i) {
    const size_t sample = batch * set_.batchSize() + i;
    const data::Thumbnail picture =
        data::marked(data::pictureOf(model_.graph, set_, sample, kLongestSide).value(),
                     reading_.marksIn(output, static_cast<int64_t>(i), set_.windowOf(sample)));
    files.push_back(data::encodePng(picture.pixels, picture.width, picture.height));
  }
  return files;
}

void Drawings::add(size_t batch, const std::vector<std::string>& files) {
  for (size_t i = 0; i < files.size(); ++i) {
    const size_t sample = batch * set_.batchSize() + i;
    std::string stem =
        set_.folder() ? withExtension(set_.nameOfSample(sample), "") : std::to_string(sample);
    std::ranges::replace(stem, '/', '_');
    while (!names_.insert(stem).second) stem += fmt::format("_{}", sample);
    folder_.add(stem + ".png", files[i], OutputFolder::Refuse);
  }
}

}  // namespace ceras
