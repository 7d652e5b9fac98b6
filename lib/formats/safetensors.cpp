#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr std::array<std::pair<DType, std::string_view>, 13> kSafetensorsTypes = {{
    {DType::Float64, "F64"},
    {DType::Float32, "F32"},
    {DType::Float16, "F16"},
    {DType::BFloat16, "BF16"},
    {DType::Int64, "I64"},
    {DType::Int32, "I32"},
    {DType::Int16, "I16"},
    {DType::Int8, "I8"},
    {DType::UInt64, "U64"},
    {DType::UInt32, "U32"},
    {DType::UInt16, "U16"},
    {DType::UInt8, "U8"},
    {DType::Bool, "BOOL"},
}};

std::string_view safetensorsName(DType dtype) {
  for (const auto& [type, name] : kSafetensorsTypes) {
    if (type == dtype) return name;
  }
  return {};
}

Tensor readEntry(const Json& entry, std::string_view data, const InputFile& file) {
  const std::string name = entry.at("dtype").text();
  const auto* type = std::find_if(kSafetensorsTypes.begin(), kSafetensorsTypes.end(),
                                  [&](const auto& row) { return row.second == name; });
  if (type == kSafetensorsTypes.end()) fail("its dtype {} is not supported", name);
  Ints shape;
  for (const Json& dim : entry.at("shape").array()) shape.push_back(dim.integer());
  const Json::Array offsets = entry.at("data_offsets").array();
  if (offsets.size() != 2) fail("data_offsets must be two numbers");
  const uint64_t first = offsets[0].unsignedInteger();
  const uint64_t last = offsets[1].unsignedInteger();
  if (first > last || last > data.size())
    fail("it lies at bytes {} to {} of {}; is the file truncated?", first, last, data.size());
  const std::string_view bytes = data.substr(first, last - first);
  return {type->first, shape, asBytes(bytes), file.hold(bytes)};
}

}  // namespace

bool fitsSafetensors(DType dtype) { return !safetensorsName(dtype).empty(); }

NamedTensors readSafetensors(const std::shared_ptr<const InputFile>& file) {
  constexpr uint64_t kLargestHeader = 100'000'000;
  const std::string_view all = file->text();
  uint64_t length = UINT64_MAX;
  if (all.size() >= sizeof length) std::memcpy(&length, all.data(), sizeof length);
  if (length > kLargestHeader || length > all.size() - sizeof length)
    fail("it is truncated, or not a safetensors file");
  const Json header = Json::parse(all.substr(sizeof length, length));
  NamedTensors tensors;
  for (const Json::Member& entry : header.object()) {
    if (entry.key == kSafetensorsMetadata) continue;
    tensors[entry.key] = withContext(
        [&] { return fmt::format("tensor '{}'", entry.key); },
        [&] { return readEntry(entry.value, all.substr(sizeof length + length), *file); });
  }
  return tensors;
}

void writeSafetensors(const NamedTensors& tensors,
                      const std::function<void(std::string_view)>& write) {
  // The format allows no gaps, so the widest elements go first to keep every tensor aligned.
  JsonTree header = JsonTree::object();
  std::vector<const Tensor*> order;
  int64_t offset = 0;
  for (const int bits : {64, 32, 16, 8}) {
    for (const auto& [name, tensor] : tensors) {
      if (bitsOf(tensor.dtype()) != bits) continue;
      const int64_t end = offset + std::ssize(tensor.bytes());
      addKey(header, name,
             {{"dtype", safetensorsName(tensor.dtype())},
              {"shape", tensor.shape()},
              {"data_offsets", {offset, end}}});
      order.push_back(&tensor);
      offset = end;
    }
  }
  std::string text = jsonLine(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  write(asText(std::as_bytes(std::span(&length, 1))));
  write(text);
  for (const Tensor* tensor : order) write(asText(tensor->bytes()));
}

}  // namespace ceras
