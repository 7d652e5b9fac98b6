// Opens the two containers.
#include <algorithm>
#include <charconv>
#include <set>

#include "formats/keras/keras.hpp"
#include "formats/keras/translate.hpp"
#include "ops/infer.hpp"
#include "rewrite/commit.hpp"
#include "support/text.hpp"
#include "support/zip.hpp"

namespace ceras {
namespace keras {
namespace {

constexpr int64_t kOpset = 17;
constexpr const char* kWeightsEntry = "model.weights.h5";
constexpr std::string_view kWeightsOnly =
    "this is a weights-only file, with no architecture; load it in Keras and save the whole model "
    "with model.save('model.keras')";

struct Container {
  Json config;
  Hdf5File weights;
  std::string version;
  bool isArchive;
};

Json parseConfig(std::string_view text) {
  return withContext([] { return "its config"; }, [&] { return Json::parse(text); });
}

Container openArchive(std::string_view bytes) {
  const ZipReader archive(bytes);
  const std::vector<std::string> names = archive.names();
  const auto has = [&](const char* name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  if (!has("config.json") && has(kWeightsEntry)) fail("{}", kWeightsOnly);
  for (const char* name : {"config.json", "metadata.json", kWeightsEntry}) {
    if (!has(name)) fail("the archive has no {}, so it is not a whole .keras model", name);
  }
  const Json metadata = withContext([] { return "its metadata"; },
                                    [&] { return Json::parse(archive.read("metadata.json")); });
  return {parseConfig(archive.read("config.json")),
          Hdf5File(InputFile::fromMemory(archive.read(kWeightsEntry))),
          Config(metadata).text("keras_version", ""), true};
}

Container openHdf5(const std::shared_ptr<const InputFile>& file) {
  Hdf5File contents(file);
  const std::vector<std::string> config = contents.texts("", "model_config");
  const auto isWeight = [](const auto& dataset) {
    return dataset.first.find("vars/") != std::string::npos;
  };
  if (config.empty() && (contents.attributes.contains({"", "layer_names"}) ||
                         std::any_of(contents.datasets.begin(), contents.datasets.end(), isWeight)))
    fail("{}", kWeightsOnly);
  if (config.empty()) fail("this HDF5 file holds no Keras model");
  std::vector<std::string> version = contents.texts("", "keras_version");
  if (version.empty()) version = contents.texts("model_weights", "keras_version");
  return {parseConfig(config[0]), std::move(contents), join(version, ""), false};
}

std::pair<int, int> parseVersion(const std::string& text) {
  std::pair<int, int> version;
  const char* end = text.data() + text.size();
  const char* dot = std::from_chars(text.data(), end, version.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, version.second);
  if (version.first != 2 && version.first != 3)
    fail("it was saved by Keras '{}'; versions 2 and 3 can be read", text);
  return version;
}

/// In .h5, Keras 2 overwrites the calls that one functional model makes of a layer with those of
/// another. A Sequential lists no calls.
void refuseMixedCalls(const Layer& model, std::set<uint64_t>& called, std::set<uint64_t>& entered) {
  if (model.sharedId && !entered.insert(model.sharedId->unsignedInteger()).second) return;
  for (const Layer& layer : model.layers) {
    const bool isCalled = model.isFunctional() && layer.calls && !layer.calls->array().empty();
    if (isCalled && layer.sharedId && !called.insert(layer.sharedId->unsignedInteger()).second)
      fail(
          "{} is shared by two functional models, which Keras 2 saves wrongly in .h5; save the "
          "model as .keras",
          layer.describe());
    refuseMixedCalls(layer, called, entered);
  }
}

void addContents(const std::shared_ptr<const InputFile>& file, Model& model) {
  const Container container =
      file->text().starts_with(kHdf5Signature) ? openHdf5(file) : openArchive(file->text());
  const std::pair<int, int> version = parseVersion(container.version);
  Layer root = withContext([] { return "its config"; }, [&] { return Layer(container.config); });
  if (!root.isModel)
    fail(
        "'{}' is a subclassed model, whose structure is Python code; only Sequential and "
        "Functional models can be read",
        root.className);
  if (std::set<uint64_t> called, entered; !container.isArchive && version.first == 2)
    refuseMixedCalls(root, called, entered);
  container.isArchive ? attachByClass(root, container.weights, version.first == 3)
                      : attachByName(root, container.weights);
  model.graph.name = root.name;
  model.provenance = {"keras", container.version};
  TermBuilder build(model);
  translateModel(root, version, build);
}

}  // namespace
}  // namespace keras

bool looksLikeKeras(std::string_view bytes) {
  if (!bytes.starts_with("PK\x03\x04")) return bytes.starts_with(keras::kHdf5Signature);
  constexpr size_t kNameOffset = 30;
  const std::string_view first = bytes.substr(std::min(kNameOffset, bytes.size()));
  return first.starts_with("metadata.json") || first.starts_with("config.json") ||
         first.starts_with(keras::kWeightsEntry) || first.starts_with("assets/");
}

Model readKeras(const std::shared_ptr<const InputFile>& file, const std::string& path,
                const OpRegistry& ops, const CustomOperators& custom) {
  Model model{.opsets = {{"", keras::kOpset}}, .ops = &ops, .files = {path}, .operators = custom};
  model.graph.isRoot = true;
  keras::addContents(file, model);
  model.graph.outputDeclarations.resize(model.graph.outputs().size());
  removeDeadCode(model);
  keras::absorbTransposes(model.graph);
  removeDeadCode(model);
  model.graph.compact();
  makeNamesUnique(model.graph);
  inferTypes(model.graph);
  return model;
}

}  // namespace ceras
