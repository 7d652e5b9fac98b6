#include "formats/formats.hpp"

#include <algorithm>

#include "formats/ceras/ceras_json.hpp"
#include "formats/keras/keras.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/pending_model.hpp"
#include "formats/tflite/tflite.hpp"
#include "ops/bind.hpp"
#include "ops/quantized.hpp"
#include "rewrite/activations.hpp"
#include "rewrite/rewriter.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// Names the files that people mistake for a model, and says what to do.
void refuseLookalike(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 1024);
  const auto holds = [&](std::string_view text) { return head.find(text) != std::string::npos; };
  const auto at = [&](size_t offset) { return head.substr(std::min(offset, head.size())); };
  const bool zip = head.starts_with("PK\x03\x04");
  if (bytes.empty()) fail("the file is empty");
  if ((zip && holds("data.pkl")) ||
      (head[0] == '\x80' && head.size() > 1 && head[1] >= 2 && head[1] <= 5))
    fail("this is a PyTorch checkpoint or a pickle; export the model with torch.onnx.export first");
  if (at(4).starts_with("ORTM")) fail("this is in ONNX Runtime's own format; use the .onnx file");
  if (zip || head.starts_with("\x1F\x8B")) fail("this is an archive; unpack the model first");
  if (head.starts_with("\x93NUMPY")) fail("this is a NumPy array, not a model");
  if (at(4).starts_with(std::string_view("\0\0\0\0{", 5)))
    fail("this is a safetensors file, which holds only weights; give the model that refers to it");
  if (const std::string lower = lowered(head);
      lower.starts_with("<!doctype") || lower.starts_with("<html"))
    fail("this is a web page; download the model's raw file");
}

/// ONNX goes first: it has no magic number, but text in its header may look like another's.
Model readAnyFormat(const std::shared_ptr<const InputFile>& file, const std::string& path,
                    const OpRegistry& ops, const CustomOperators& custom) {
  if (isOnnx(file->text())) return readOnnx(file, path, ops, custom);
  if (isTflite(file->text())) return readTflite(file->text(), path, ops, custom);
  if (looksLikeKeras(file->text())) return readKeras(file, path, ops, custom);
  refuseLookalike(file->text());
  if (looksLikeJson(file->text())) return readCerasJson(file->text(), path, ops, custom);
  return readOnnx(file, path, ops, custom);  // To say what is wrong with it.
}

/// The parts are the source's own layers to the user, so they do not count as rewritten.
void expandRuntimeFusions(Model& model) {
  if (versionOf(model.opsets, ops::kRuntimeDomain) <= 0) return;
  const auto expand = [](const Node& node) -> Rewrite {
    const bool isFusion = node.domain() == ops::kRuntimeDomain && node.op() && node.op()->expand;
    return isFusion && isFloat(node.input(0)->type().dtype) ? Rewrite(node.op()->expand(node))
                                                            : NoMatch();
  };
  const Pass pass{.name = "read", .rules = {{"runtime-fusion", {}, expand}}};
  try {
    Rewriter(model).runRules({&pass});
  } catch (const CheckFailed& failure) {  // The file's layer does not fit its operands.
    throw Error(failure.what());
  }
  forEachGraph(model.graph, [](Graph& graph) {
    for (GraphNode& node : graph.nodes()) {
      node.origins.clear();
      node.rewrittenBy.clear();
    }
  });
}

const std::string* sourceAt(const Model& model, const std::string& path) {
  for (const std::string& source : model.files) {
    if (sameFile(source, path)) return &source;
  }
  for (const auto& custom : model.operators) {
    if (!custom->shaderPath.empty() && sameFile(custom->shaderPath, path))
      return &custom->shaderPath;
  }
  return nullptr;
}

}  // namespace

// If the model's file has been replaced meanwhile, the weights that were opened may be the next
// model's, and any other complaint would mislead.
Model parseModel(const std::shared_ptr<const InputFile>& file, const std::string& path,
                 const OpRegistry& ops, const CustomOperators& custom) {
  try {
    Model model = withContext([&] { return path; },
                              [&] {
                                Model read = readAnyFormat(file, path, ops, custom);
                                markAnnotatedValues(read.graph);
                                expandRuntimeFusions(read);
                                splitActivations(read);
                                return read;
                              });
    if (model.files.size() > 1) file->expectCurrent();
    return model;
  } catch (const Error&) {
    file->expectCurrent();
    throw;
  }
}

std::vector<std::string> versionWarnings(const Model& model) {
  std::vector<std::string> warnings;
  if (model.irVersion > onnx::kNewestIrVersion) {
    warnings.push_back(fmt::format(
        "the model's ONNX IR version is {}, newer than this program's {}; fields and types that it "
        "does not know are kept as they are",
        model.irVersion, onnx::kNewestIrVersion));
  }
  if (model.opset() > kLastOpset) {
    warnings.push_back(fmt::format(
        "the model's opset is {0}, newer than this program's {1}; an operator may have changed its "
        "meaning, so ceras-opt keeps every layer as it is, and ceras-run takes it as in opset {1}. "
        "To optimize the model, export or convert it to opset {1}",
        model.opset(), kLastOpset));
  }
  return warnings;
}

Model loadModel(const std::string& path, const OpRegistry& ops, const CustomOperators& custom) {
  return parseModel(InputFile::open(path), path, ops, custom);
}

std::optional<Format> formatOfPath(const std::string& path) {
  const std::string extension = extensionOf(path);
  if (extension == ".json") return Format::CerasJson;
  if (extension == ".onnx") return Format::Onnx;
  return std::nullopt;
}

std::string weightsPathOf(const std::string& path, int choice) {
  const std::string real = isStream(path) ? path : followLink(path);
  const bool onnx = formatOfPath(path) == Format::Onnx;
  if (choice > 1) return fmt::format("{}.{}.{}", real, choice, onnx ? "data" : "safetensors");
  return onnx ? real + ".data" : withExtension(real, ".safetensors");
}

bool isSourceOf(const Model& model, const std::string& path) {
  return sourceAt(model, path) != nullptr;
}

void refuseToOverwriteSource(const Model& model, const std::string& path) {
  if (const std::string* source = sourceAt(model, path))
    fail("writing '{}' would destroy the input '{}'; choose another name", path, *source);
}

std::vector<std::string> saveModel(const Model& model, const std::string& path,
                                   SaveOptions options) {
  PendingModel pending(model, path, options);
  pending.commit();
  return pending.paths();
}

}  // namespace ceras
