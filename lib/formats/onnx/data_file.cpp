// Which bytes of a data file an ONNX model uses. It reads no more of the model than that takes, so
// it also serves for one that the reader would refuse.
#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "formats/onnx/fields.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/wire.hpp"

namespace ceras::onnx {
namespace {

enum class Part { Model, Graph, Function, Node, Attribute, Tensor };

struct Nesting {
  Part outer;
  uint32_t field;
  Part inner;
};

constexpr std::array<Nesting, 10> kWaysToTensors{{
    {Part::Model, ModelField::Graph, Part::Graph},
    {Part::Model, ModelField::Function, Part::Function},
    {Part::Graph, GraphField::Node, Part::Node},
    {Part::Graph, GraphField::Initializer, Part::Tensor},
    {Part::Function, FunctionField::Node, Part::Node},
    {Part::Function, FunctionField::Default, Part::Attribute},
    {Part::Node, NodeField::Attribute, Part::Attribute},
    {Part::Attribute, AttributeField::Tensor, Part::Tensor},
    {Part::Attribute, AttributeField::Graph, Part::Graph},
    {Part::Attribute, AttributeField::Graphs, Part::Graph},
}};

/// Offsets and lengths. One with no length reaches the end of the file.
using Extents = std::vector<std::pair<uint64_t, std::optional<uint64_t>>>;

Extents extentsIn(std::string_view model, const std::string& name) {
  Extents extents;
  std::vector<std::pair<Part, std::string_view>> pending{{Part::Model, model}};
  while (!pending.empty()) {
    const auto [part, message] = pending.back();
    pending.pop_back();
    std::map<std::string, std::string> keys;
    for (const Field& field : fieldsOf(message)) {
      if (part == Part::Tensor && field.number == TensorField::External)
        keys.insert(field.textPair());
      for (const Nesting& way : kWaysToTensors) {
        if (way.outer == part && way.field == field.number)
          pending.emplace_back(way.inner, field.bytes());
      }
    }
    if (keys.empty() || std::filesystem::path(keys["location"]).lexically_normal() != name)
      continue;
    const auto number = [&](const char* key) {
      return std::strtoull(keys[key].c_str(), nullptr, 10);
    };
    extents.emplace_back(number("offset"), std::nullopt);
    if (keys.contains("length")) extents.back().second = number("length");
  }
  return extents;
}

}  // namespace
}  // namespace ceras::onnx

namespace ceras {

bool refersToDataFile(std::string_view model, const std::string& path) {
  return !onnx::extentsIn(model, fileName(path)).empty();
}

bool isDataFileOf(std::string_view model, const std::string& path) {
  constexpr uint64_t kWidestAlignment = uint64_t{64} << 10U;
  onnx::Extents extents = onnx::extentsIn(model, fileName(path));
  std::sort(extents.begin(), extents.end());
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  uint64_t end = 0;
  for (const auto& [offset, length] : extents) {
    if (offset >= end + kWidestAlignment) return false;
    end = std::max(end, length ? offset + *length : size);
  }
  return !extents.empty() && !error && end == size;
}

}  // namespace ceras
