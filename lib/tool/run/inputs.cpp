#include "tool/run/inputs.hpp"

#include <algorithm>

#include "eval/random.hpp"
#include "formats/npy.hpp"
#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"
#include "tool/input_shapes.hpp"

namespace ceras {
namespace {

using GivenInputs = std::map<const Value*, Tensor>;

/// Both a name and a path may hold '='.
std::pair<std::string, std::string> splitArgument(const std::string& argument, const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    if (argument.starts_with(input->name() + "="))
      return {input->name(), argument.substr(input->name().size() + 1)};
  }
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || fileExists(argument)) return {"", argument};
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

Tensor fitted(const Tensor& array, const Value& input) {
  const TensorType type = typeAsRead(input);
  if (!isNumeric(type.dtype)) fail("input '{}' is not a numeric tensor", input.name());
  Tensor converted = array.as(type.dtype);
  if (contradicts(converted.type(), type))
    fail("input '{}' is {}, but the array is {}", input.name(), type.str(), array.type().str());
  if (!isFloat(type.dtype) && converted.as(array.dtype()) != array)
    fail("input '{}' is {}, which cannot hold the values of this {} array", input.name(),
         nameOf(type.dtype), nameOf(array.dtype()));
  return converted;
}

/// With a `name`, only that input is read from the file.
void readInputs(const std::string& name, const std::shared_ptr<const InputFile>& file,
                const Graph& graph, GivenInputs& given) {
  const auto give = [&](const Value& input, const Tensor& array) {
    if (!given.emplace(&input, fitted(array, input)).second)
      fail("input '{}' is given twice", input.name());
  };
  const std::vector<std::string> wanted = name.empty() ? inputNames(graph) : std::vector{name};
  const NamedTensors arrays = readArrays(file, wanted);
  const auto isHeld = [&](const std::string& key) { return arrays.contains(key); };
  if (std::all_of(wanted.begin(), wanted.end(), isHeld) && !wanted.empty()) {
    for (const std::string& key : wanted) give(inputNamed(graph, key), arrays.at(key));
  } else if (arrays.size() == 1 && std::none_of(wanted.begin(), wanted.end(), isHeld)) {
    give(inputNamed(graph, name), arrays.begin()->second);
  } else if (name.empty()) {
    // An input is missing, so an array of another name may be a misspelling of it.
    for (const auto& [key, array] : arrays) give(inputNamed(graph, key), array);
  } else {
    fail("it has no array named '{}'", name);
  }
}

/// A dimension takes the size that one of its name has in a given input.
Tensor seededInput(const Value& input, const GivenInputs& given, Random& random) {
  TensorType type = typeAsRead(input);
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const std::string_view name = input.type().dim(axis).name();
    for (const auto& [other, array] : given) {
      for (int64_t at = 0; at < array.rank() && !name.empty() && !type.dim(axis).known(); ++at) {
        if (other->type().dim(at).name() == name) (*type.shape)[axis] = array.shape()[at];
      }
    }
  }
  if (type.shape && type.rank() > 0 && !type.dim(0).known()) type.shape->front() = 1;
  if (!type.isStatic() || !isNumeric(type.dtype)) {
    fail("input '{}' is {}; give it with --input, or its shape with --input-shape", input.name(),
         input.type().str());
  }
  return random.tensor(type.dtype, type.dims());
}

}  // namespace

std::vector<std::string> inputNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const Value* input : graph.inputs()) names.push_back(input->name());
  return names;
}

RunInputs gatherInputs(Model& model, const std::vector<std::string>& arguments) {
  GivenInputs given;
  for (const std::string& argument : arguments) {
    const std::pair<std::string, std::string> parts = splitArgument(argument, model.graph);
    const auto file = InputFile::open(parts.second);
    model.files.push_back(parts.second);
    withContext([&] { return parts.second; },
                [&] { readInputs(parts.first, file, model.graph, given); });
  }
  RunInputs inputs;
  Random random(0);
  for (const GraphValue* input : model.graph.inputs()) {
    inputs.tensors.push_back(given[input]);
    if (inputs.tensors.back() || input->fallback) continue;
    inputs.tensors.back() = seededInput(*input, given, random);
    inputs.seeded.push_back(input->name());
  }
  return inputs;
}

}  // namespace ceras
