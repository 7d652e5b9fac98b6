// The rule language: the input's lines are a pattern, a condition and a replacement.
#include <sstream>

#include "ceras/tool.hpp"
#include "formats/formats.hpp"
#include "rewrite/driver.hpp"
#include "rules/rule.hpp"
#include "support/json_tree.hpp"

namespace {

constexpr const char* kModel =
    R"({"format": "ceras", "inputs": [{"name": "x", "shape": ["n", 1, 4, 4]}],
  "outputs": ["pool"], "tensors": {"w": {"shape": [1, 1, 1, 1], "data": [2]}, "six": {"data": 6}},
  "layers": [{"name": "conv", "type": "Conv", "inputs": ["x", "w"]},
    {"name": "add", "type": "Add", "inputs": ["conv", "x"]},
    {"name": "relu", "type": "Relu", "inputs": ["add"]},
    {"name": "mul", "type": "Mul", "inputs": ["relu", "six"]},
    {"name": "pool", "type": "MaxPool", "inputs": ["mul"], "attrs": {"kernel_shape": [2, 2]}}]})";

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ceras;
  static const Registry registry;
  static const Model source = parseModel(InputFile::fromMemory(kModel), "model.json", registry.ops);

  JsonTree rule{{"name", "fuzzed"}};
  std::istringstream lines(std::string(data, data + size));
  std::string line;
  for (const char* key : {"match", "where", "replace"}) {
    std::getline(lines, line);
    if (!line.empty()) rule[key] = line;
  }
  if (line.empty()) rule["fuse"] = "Fused";
  try {
    Model model = source.clone();
    const auto file =
        rules::parseRules(jsonLine({{"rules", JsonTree::array({rule})}}), "fuzzed.json", model);
    rules::applyRule(file.rules.at(0), model);
  } catch (const Error&) {
    return 0;  // A refusal is fine, and so is a rule that is found wrong.
  } catch (const CheckFailed&) {
    return 0;
  }
  return 0;
}
