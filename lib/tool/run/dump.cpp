#include "tool/run/dump.hpp"

#include "formats/npy.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {

void dumpLayers(Session& session, const Tensors& inputs, const std::vector<std::string>& names,
                OutputFolder& folder) {
  JsonTree index = JsonTree::array();
  const auto dump = [&](const plan::Layer& layer, const std::string& value, const Tensor& x) {
    const std::string file = fmt::format("{:04}_{}.npy", index.size(), wordOf(layer.name));
    folder.add(file, npyBytes(x), OutputFolder::Replace);
    index.push_back({{"file", file},
                     {"layer", layer.name},
                     {"type", layer.type},
                     {"value", value},
                     {"dtype", nameOf(x.dtype())},
                     {"shape", x.shape()}});
    addIfAny(index.back(), {{"unit", layer.unit}});
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) dump({names[i], "Input"}, names[i], inputs[i]);
  }
  session.run(inputs, {.computed = [&](size_t layer, const std::string& value, const Tensor& y) {
                dump(session.layers()[layer], value, y);
              }});
  folder.add("index.json", jsonFile(index), OutputFolder::Replace);
}

}  // namespace ceras
