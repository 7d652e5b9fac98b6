#include "tool/run/dump.hpp"

#include "formats/npy.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {

void dumpLayers(Session& session, const Tensors& inputs, const std::vector<std::string>& names,
                OutputFolder& folder) {
  std::vector<std::string> index;
  const auto dump = [&](const plan::Layer& layer, const std::string& value, const Tensor& x) {
    const std::string file = fmt::format("{:04}_{}.npy", index.size(), wordOf(layer.name));
    folder.add(file, npyBytes(x), OutputFolder::Replace);
    index.push_back(JsonObject()
                        .addText("file", file)
                        .addText("layer", layer.name)
                        .addText("type", layer.type)
                        .addText("value", value)
                        .addText("dtype", nameOf(x.dtype()))
                        .add("shape", listText(x.shape()))
                        .addTextIfAny("unit", layer.unit)
                        .str());
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) dump({names[i], "Input"}, names[i], inputs[i]);
  }
  session.run(inputs, {.computed = [&](size_t layer, const std::string& value, const Tensor& y) {
                dump(session.layers()[layer], value, y);
              }});
  folder.add("index.json", jsonList(index, true) + "\n", OutputFolder::Replace);
}

}  // namespace ceras
