#include "data/dataset.hpp"
#include "data/pixel_input.hpp"
#include "ends.hpp"
#include "ops/raise_opset.hpp"
#include "ops/vision.hpp"

namespace ceras::passes {

void takeFrames(Model& model, const Camera& camera, const data::Preprocessing& preprocessing) {
  raiseOpset(model, ops::kVisionOpset);
  Graph& graph = model.graph;
  GraphValue& input = data::inputNamed(graph, "");
  const data::ImageLayout layout = preprocessing.sized(data::ImageLayout::of(input));
  if (data::frameWindowOf(graph)) fail("the model takes a camera's frames already");
  if (!layout.channelsLast)
    fail("input '{}' takes bytes, but not with the channels last", input.name());
  const data::Window window = preprocessing.windowOf(camera.height, camera.width, layout);
  const TensorType type{DType::UInt8, Shape{input.type().dim(0), camera.height, camera.width,
                                            camera.format == kernels::Frame::Yuyv ? 2 : 3}};
  data::retypeInput(model, input, type, [&](GraphBuilder& build) {
    return build.add(
        "Frame", input.name() + "/Frame", {&input},
        {{"format", ops::frameFormatNames().at(camera.format)},
         {"size", Ints{layout.height, layout.width}},
         {"scaled", Ints{window.rows.scaled, window.columns.scaled}},
         {"channels", layout.channels},
         {"interpolation", ops::interpolationNames().at(preprocessing.interpolation)}});
  });
}

}  // namespace ceras::passes
