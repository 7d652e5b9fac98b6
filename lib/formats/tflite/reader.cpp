#include <algorithm>

#include "formats/tflite/call.hpp"
#include "formats/tflite/tflite.hpp"
#include "ops/infer.hpp"
#include "rewrite/commit.hpp"

namespace ceras {
namespace tflite {
namespace {

constexpr int64_t kTfliteOpset = 17;

const Translators& translators() {
  static const Translators all = [] {
    Translators own;
    for (const auto add : {addArithmetic, addCurves, addDetection, addMovements, addWindows})
      add(own);
    return own;
  }();
  return all;
}

void expectKnownOperators(const File& file) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> unknown;
  for (const Operator& op : file.operators) {
    if (unknown.size() < kMostNamed && !translators().contains(op.type) &&
        std::ranges::count(unknown, op.type) == 0)
      unknown.push_back(op.type);
  }
  if (!unknown.empty()) {
    fail<Unsupported>("the TFLite operator{} {} not supported", unknown.size() > 1 ? "s" : "",
                      join(unknown, ", ") + (unknown.size() > 1 ? " are" : " is"));
  }
}

/// Converters list all the layers that they have fused, with semicolons between.
std::string layerNameOf(const TensorInfo& result) {
  const std::string first = result.name.substr(0, result.name.find(';'));
  return first.empty() ? result.name : first;
}

bool isUnsigned(const TensorInfo& tensor) {
  return tensor.dtype == DType::UInt8 && isQuantized(tensor);
}

/// So that a program can turn its own numbers into the integers of an input, and back.
void noteGrid(const TensorInfo& tensor, Model& model) {
  if (!isQuantized(tensor)) return;
  model.notes.metadata.emplace_back(tensor.name + ".scale",
                                    fmt::format("{}", gridOf(tensor).scale));
  model.notes.metadata.emplace_back(tensor.name + ".zero_point", std::to_string(tensor.zeros[0]));
}

class Reader {
 public:
  Reader(std::string_view bytes, Model& model) : file_(bytes), model_(model), build_(model) {}

  void read() {
    expectKnownOperators(file_);
    for (const int64_t index : file_.inputs) addInput(index);
    for (const Operator& op : file_.operators) {
      const Call call(op, file_, build_, terms_);
      const std::string name =
          withContext([&] { return op.type; }, [&] { return layerNameOf(call.resultInfo()); });
      build_.beginLayer(name);
      withContext([&] { return fmt::format("{} '{}'", op.type, name); },
                  [&] { translators().at(op.type)(call); });
    }
    if (file_.outputs.empty()) fail("the model has no outputs");
    Values outputs;
    for (const int64_t index : file_.outputs) outputs.push_back(outputFor(index, outputs));
    model_.graph.setOutputs(outputs);
    model_.graph.outputDeclarations.resize(outputs.size());
  }

 private:
  std::string portName(const TensorInfo& tensor) {
    std::string name = tensor.name;
    for (size_t copy = ports_.size(); !ports_.insert(name).second; ++copy)
      name = fmt::format("{}_{}", tensor.name, copy);
    return name;
  }

  void addInput(int64_t index) {
    TensorInfo tensor = file_.tensor(index);
    const TensorType type = TensorType::of(tensor.dtype, tensor.shape);
    GraphValue* input = model_.graph.addInput(tensor.name = portName(tensor));
    input->setType(type);
    input->declared = std::make_shared<const Declaration>(Declaration{type});
    noteGrid(tensor, model_);
    build_.beginLayer(tensor.name, false);
    const Term x{input, plan::rowMajor(type.rank())};
    if (!terms_.emplace(index, isUnsigned(tensor) ? build_.map("Recentre", x) : x).second)
      fail("'{}' is listed twice as an input", tensor.name);
  }

  const Value* outputFor(int64_t index, const Values& earlier) {
    TensorInfo tensor = file_.tensor(index);
    const Operator reading{.inputs = {index}};
    build_.beginLayer(layerNameOf(tensor), false);
    const Value* y = build_.plain(Call(reading, file_, build_, terms_).input()).value;
    if (isUnsigned(tensor)) y = build_.add("Recentre", {y});
    if (!y->producer() || std::ranges::count(earlier, y) > 0) y = build_.add("Identity", {y});
    model_.graph.edit(*y).rename(tensor.name = portName(tensor));
    noteGrid(tensor, model_);
    return y;
  }

  File file_;
  Model& model_;
  TermBuilder build_;
  std::map<int64_t, Term> terms_;
  std::set<std::string> ports_;
};

}  // namespace
}  // namespace tflite

bool isTflite(std::string_view bytes) {
  return bytes.size() >= 8 && flatbuffers::BufferHasIdentifier(bytes.data(), "TFL3");
}

Model readTflite(std::string_view bytes, const std::string& path, const OpRegistry& ops,
                 const CustomOperators& custom) {
  Model model{
      .opsets = {{"", tflite::kTfliteOpset}}, .ops = &ops, .files = {path}, .operators = custom};
  model.graph.isRoot = true;
  tflite::Reader(bytes, model).read();
  removeDeadCode(model);
  makeNamesUnique(model.graph);
  inferTypes(model.graph);
  return model;
}

}  // namespace ceras
