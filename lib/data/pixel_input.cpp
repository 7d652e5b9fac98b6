#include "data/pixel_input.hpp"

#include <algorithm>

#include "data/dataset.hpp"

namespace ceras::data {
namespace {

const Value* addNormalization(GraphBuilder& build, const Value& input, const ImageLayout& layout,
                              const Preprocessing& preprocessing) {
  const std::string name = input.name() + "/";
  const Value* x =
      build.add("Cast", name + "Cast", {&input}, {{"to", static_cast<int64_t>(layout.dtype)}});
  x = build.add("Transpose", name + "Planes", {x}, {{"perm", Ints{0, 3, 1, 2}}});
  if (preprocessing.bgr && layout.channels == 3) {
    x = build.add("Gather", name + "BGR",
                  {x, build.constant(Tensor::ofInts({2, 1, 0}), name + "order")},
                  {{"axis", int64_t{1}}});
  }
  std::vector<double> scales;
  std::vector<double> shifts;
  for (int64_t c = 0; c < layout.channels; ++c) {
    const auto [scale, shift] = preprocessing.scaleAndShift(c, layout.channels);
    scales.push_back(scale);
    shifts.push_back(shift);
  }
  const auto apply = [&](const char* op, const std::vector<double>& numbers, double neutral) {
    if (std::count(numbers.begin(), numbers.end(), neutral) == layout.channels) return;
    const Tensor operand = Tensor::of({layout.channels, 1, 1}, numbers).as(layout.dtype);
    x = build.add(op, name + op, {x, build.constant(operand, name + op + ".constant")});
  };
  apply("Mul", scales, 1);
  apply("Add", shifts, 0);
  if (layout.channelsLast)
    x = build.add("Transpose", name + "Pixels", {x}, {{"perm", Ints{0, 2, 3, 1}}});
  return x;
}

}  // namespace

void retypeInput(Model& model, GraphValue& input, const TensorType& type,
                 const std::function<const Value*(GraphBuilder&)>& convert) {
  Graph& graph = model.graph;
  const Value* standIn = graph.addWeight({}, Tensor::scalar(typeAsRead(input).dtype, 0));
  graph.replaceUses(&input, standIn);
  input.declared = std::make_shared<const Declaration>(
      Declaration{type, {}, input.declared ? input.declared->notes : Notes()});
  input.setType(type);
  GraphBuilder build(model, graph, graph.nodes().empty() ? nullptr : &graph.nodes().front());
  graph.replaceUses(standIn, convert(build));
  graph.releaseIfUnused(standIn);
  graph.compact();
  makeNamesUnique(graph);
  inferTypes(graph);
}

ImageLayout takePixels(Model& model, const Preprocessing& preprocessing) {
  GraphValue& input = inputNamed(model.graph, "");
  const ImageLayout layout = ImageLayout::of(input);
  if (!isFloat(layout.dtype)) fail("input '{}' takes pixels already", input.name());
  if (input.isGraphOutput()) fail("input '{}' is also an output", input.name());
  const TensorType old = typeAsRead(input);
  const int64_t rows = layout.channelsLast ? 1 : 2;
  const TensorType type{DType::UInt8,
                        Shape{old.dim(0), old.dim(rows), old.dim(rows + 1), layout.channels}};
  retypeInput(model, input, type, [&](GraphBuilder& build) {
    return addNormalization(build, input, layout, preprocessing);
  });
  return layout;
}

}  // namespace ceras::data
