#include "formats/keras/ports.hpp"

#include <algorithm>

#include "formats/keras/calls.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

std::optional<Json> shapeIn(const Layer& layer) {
  const auto shape = layer.config.find("batch_shape");
  return shape ? shape : layer.config.find("batch_input_shape");
}

Term inRankOf(TermBuilder& build, const Json::Array& shape, const Term& x) {
  const int64_t missing = std::ssize(shape) - x.rank();
  if (missing == -1 && x.dim(-1).is(1)) return build.squeezed(x, {-1});
  if (missing == 1 && !shape.back().isNull() && shape.back().integer() == 1)
    return build.unsqueezed(x, {-1});
  return x;
}

}  // namespace

DType Port::dtype() const {
  const auto dtype = layer->config.find("dtype");
  return dtype && dtype->isString() ? parseDType(dtype->text()) : DType::Float32;
}

std::vector<Port> portsOf(const Layer& model) {
  if (!model.isFunctional()) {
    if (model.layers.empty()) fail("the model has no layers");
    const Layer& first = model.layers[0];
    return {{first.className == "InputLayer" ? first.name : "input",
             shapeIn(first) ? shapeIn(first) : model.config.find("build_input_shape"), &first}};
  }
  std::vector<Port> ports;
  for (const Reference& port : referencesIn(model.config.at("input_layers"))) {
    const auto layer = std::find_if(model.layers.begin(), model.layers.end(),
                                    [&](const Layer& l) { return l.name == port.layer; });
    if (layer == model.layers.end()) fail("its input '{}' is not among its layers", port.layer);
    ports.push_back({layer->name, shapeIn(*layer), &*layer});
  }
  return ports;
}

Terms conformedInputs(const Call& call) {
  Terms inputs = call.inputs();
  if (call.layer.layers.empty()) return inputs;
  const std::vector<Port> ports = portsOf(call.layer);
  for (size_t i = 0; i < std::min(ports.size(), inputs.size()); ++i) {
    if (!shapeIn(*ports[i].layer)) continue;
    inputs[i] =
        inRankOf(call.build, ports[i].shape->array(), call.cast(inputs[i], ports[i].dtype()));
  }
  return inputs;
}

}  // namespace ceras::keras
