#include "formats/onnx/tensor_reader.hpp"

#include <algorithm>
#include <charconv>

#include "formats/onnx/fields.hpp"
#include "formats/onnx/wire.hpp"
#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras::onnx {

namespace {

/// As in raw_data: one stream of bits, the lowest first.
std::string packSixBits(const Ints& elements) {
  std::string bytes((6 * elements.size() + 7) / 8, '\0');
  for (size_t bit = 0; bit < 6 * elements.size(); ++bit) {
    const auto set = static_cast<uint64_t>(elements[bit / 6]) >> (bit % 6) & 1U;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | set << (bit % 8));
  }
  return bytes;
}

}  // namespace

struct TensorReader::Stored {
  DType dtype = DType::Unknown;
  Ints shape;
  /// Little-endian elements, from raw_data or from the float fields.
  std::vector<std::string_view> pieces;
  Ints integers;
  std::vector<std::string> strings;
  bool external = false;
  std::map<std::string, std::string> location;

  uint64_t locationNumber(const std::string& key, uint64_t fallback) const {
    const auto entry = location.find(key);
    if (entry == location.end()) return fallback;
    const std::string& text = entry->second;
    uint64_t number = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size())
      fail("its external {} is '{}', which is not a size", key, text);
    return number;
  }
};

UnlinkedTensor TensorReader::read(std::string_view message) {
  UnlinkedTensor unlinked;
  Stored stored;
  bool segmented = false;
  for (const Field& field : fieldsOf(message)) {
    switch (field.number) {
      case TensorField::Name: unlinked.name = field.text(); break;
      case TensorField::Dims: field.appendIntegers(stored.shape); break;
      case TensorField::DType: stored.dtype = static_cast<DType>(field.integer()); break;
      case TensorField::Segment: segmented = true; break;
      case TensorField::Raw: stored.pieces = {field.bytes()}; break;
      case TensorField::Floats: stored.pieces.push_back(field.fixedWidth(4)); break;
      case TensorField::Doubles: stored.pieces.push_back(field.fixedWidth(8)); break;
      case TensorField::Int32s:
      case TensorField::Int64s:
      case TensorField::UInt64s: field.appendIntegers(stored.integers); break;
      case TensorField::Strings: stored.strings.push_back(field.text()); break;
      case TensorField::External: stored.location.insert(field.textPair()); break;
      case TensorField::Location: stored.external = field.integer() == 1; break;
      default: keepField(field, TensorField::Doc, TensorField::Metadata, unlinked.notes);
    }
  }
  withContext([&] { return fmt::format("tensor '{}'", unlinked.name); },
              [&] {
                if (segmented) fail("tensors stored in segments are not supported");
                unlinked.tensor = decode(stored);
              });
  return unlinked;
}

Tensor TensorReader::decode(const Stored& stored) {
  if (stored.dtype == DType::String) return Tensor::ofStrings(stored.shape, stored.strings);
  // The bytes of an unknown type can be kept, but not made from a list of numbers.
  const bool asBytesAlready =
      stored.external ? stored.location.contains("length") : stored.integers.empty();
  if (isFromNewerOnnx(stored.dtype) && !(newerTypes_ && asBytesAlready))
    fail("its element type, number {}, is not known", static_cast<int>(stored.dtype));
  if (stored.external) return fromExternalFile(stored);
  if (bitsOf(stored.dtype) == 6 && stored.pieces.empty())
    return Tensor::copyOf(stored.dtype, stored.shape, asBytes(packSixBits(stored.integers)));
  if (stored.pieces.size() == 1 && stored.integers.empty())
    return {stored.dtype, stored.shape, asBytes(stored.pieces[0]), file_->hold(stored.pieces[0])};
  std::string bytes;
  for (const std::string_view piece : stored.pieces) bytes += piece;
  // Each integer holds one element, or one byte of packed elements, in its low bytes.
  const size_t width = std::clamp(bitsOf(stored.dtype) / 8, 1, 8);
  for (const int64_t& integer : stored.integers)
    bytes += asText(std::as_bytes(std::span(&integer, 1))).substr(0, width);
  return Tensor::copyOf(stored.dtype, stored.shape, asBytes(bytes));
}

Tensor TensorReader::fromExternalFile(const Stored& stored) {
  const auto location = stored.location.find("location");
  if (location == stored.location.end()) fail("its data is external, but has no location");
  std::shared_ptr<const InputFile>& file = external_[location->second];
  if (!file) file = InputFile::open(pathBeside(path_, location->second));
  const std::string_view all = file->text();
  const uint64_t offset = stored.locationNumber("offset", 0);
  const uint64_t length =
      stored.locationNumber("length", byteSize(stored.dtype, elementCount(stored.shape)));
  if (offset > all.size() || length > all.size() - offset) {
    fail("it needs {} bytes from offset {} of '{}', which has {}", length, offset, location->second,
         all.size());
  }
  const std::string_view bytes = all.substr(offset, length);
  return {stored.dtype, stored.shape, asBytes(bytes), file->hold(bytes)};
}

std::vector<std::string> TensorReader::files() const {
  std::vector<std::string> paths{path_};
  for (const auto& entry : external_) paths.push_back(pathBeside(path_, entry.first));
  return paths;
}

}  // namespace ceras::onnx
