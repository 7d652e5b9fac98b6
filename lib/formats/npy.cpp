#include "formats/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "ops/common.hpp"
#include "support/zip.hpp"

namespace ceras {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DType>, 12> kNpyTypes = {{
    {"f2", DType::Float16},
    {"f4", DType::Float32},
    {"f8", DType::Float64},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"b1", DType::Bool},
}};

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view headerValue(std::string_view header, std::string_view key) {
  const size_t at = header.find(fmt::format("'{}':", key));
  const size_t value =
      at == std::string::npos ? at : header.find_first_not_of(' ', at + key.size() + 3);
  if (value == std::string::npos) fail("its header has no '{}'", key);
  return header.substr(value);
}

/// Of a `descr` such as '<f4'. Throws Unsupported, saying what they are, for other elements.
DType npyType(std::string_view description) {
  constexpr size_t kLongest = 24;
  if (description.starts_with('[')) fail<Unsupported>("it holds records (a structured dtype)");
  if (description.size() < 3 || description[0] != '\'') fail("its header has no dtype");
  const std::string_view quoted = description.substr(1, kLongest);
  const std::string_view spelling = quoted.substr(0, quoted.find('\''));
  const std::string_view code = description.substr(2, spelling.size() - 1);
  for (const auto& [known, dtype] : kNpyTypes) {
    if (code == known) return dtype;
  }
  const char* kind = code.starts_with('O')   ? "pickled objects, which are never loaded"
                     : code.starts_with('U') ? "text, and not numbers"
                     : code.starts_with('S') ? "byte strings, and not numbers"
                                             : "a type that no input can have";
  fail<Unsupported>("it holds {} (dtype '{}')", kind, printable(spelling));
}

Tensor byteSwapped(const Tensor& x) {
  Tensor y = Tensor::allocate(x.dtype(), x.shape());
  const int64_t width = byteSize(x.dtype(), 1);
  for (int64_t at = 0; at < x.size() * width; at += width) {
    const auto* element = x.data<std::byte>() + at;
    std::reverse_copy(element, element + width, y.mutableData<std::byte>() + at);
  }
  return y;
}

Ints npyShape(std::string_view tuple) {
  tuple = tuple.substr(0, tuple.find(')'));
  Ints shape;
  const char* end = tuple.data() + tuple.size();
  for (const char* at = tuple.data(); at != end;) {
    int64_t dim = 0;
    const auto parsed = std::from_chars(at, end, dim);
    if (parsed.ec == std::errc::result_out_of_range) fail("its shape overflows");
    if (parsed.ec == std::errc()) shape.push_back(dim);
    at = std::max(parsed.ptr, at + 1);
  }
  return shape;
}

Tensor readNpy(const std::shared_ptr<const InputFile>& file) {
  const std::string_view all = file->text();
  if (!all.starts_with(kNpyMagic) || all.size() < 12) fail("this is not a .npy or .npz file");
  const int version = static_cast<unsigned char>(all[kNpyMagic.size()]);
  if (version < 1 || version > 3) fail("its .npy version is {}; 1 to 3 can be read", version);
  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &all[8], start - 8);
  if (length > all.size() - start) fail("it is truncated");
  const std::string_view header = all.substr(start, length);
  const std::string_view description = headerValue(header, "descr");
  const DType dtype = npyType(description);
  Ints shape = npyShape(headerValue(header, "shape"));
  const bool columnMajor = headerValue(header, "fortran_order").starts_with("True");
  if (columnMajor) std::reverse(shape.begin(), shape.end());
  Tensor x(dtype, shape, asBytes(all.substr(start + length)), file);
  if (description[1] == '>') x = byteSwapped(x);
  return columnMajor && x.size() > 0 ? ops::transposed(x, ops::offsets(x.rank(), -1, x.rank() - 1))
                                     : x;
}

}  // namespace

NamedTensors readArrays(const std::shared_ptr<const InputFile>& file,
                        const std::vector<std::string>& needed) {
  if (!file->text().starts_with("PK")) return {{"", readNpy(file)}};
  const ZipReader archive(file->text());
  NamedTensors arrays;
  std::string skipped;
  for (const std::string& entry : archive.names()) {
    const bool namedNpy = entry.ends_with(".npy");
    const std::string name = entry.substr(0, entry.size() - (namedNpy ? 4 : 0));
    const auto contents = InputFile::fromMemory(archive.read(entry));
    if (!namedNpy && !contents->text().starts_with(kNpyMagic)) continue;
    try {
      Tensor array = withContext([&] { return fmt::format("array '{}'", name); },
                                 [&] { return readNpy(contents); });
      arrays[name] = std::move(array);
    } catch (const Unsupported& error) {
      if (std::find(needed.begin(), needed.end(), name) != needed.end()) fail("{}", error.what());
      if (skipped.empty()) skipped = error.what();
    }
  }
  if (arrays.empty()) fail("{}", skipped.empty() ? "it holds no array" : skipped);
  return arrays;
}

std::string npyBytes(const Tensor& array) {
  if (array.dtype() == DType::BFloat16) return npyBytes(array.as(DType::Float32));
  const auto* type = std::find_if(kNpyTypes.begin(), kNpyTypes.end(),
                                  [&](const auto& entry) { return entry.second == array.dtype(); });
  if (type == kNpyTypes.end()) fail("a .npy file cannot hold {}", nameOf(array.dtype()));
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   bitsOf(array.dtype()) == 8 ? '|' : '<', type->first,
                                   join(array.shape(), ", "), array.rank() == 1 ? "," : "");
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  std::string bytes(kNpyMagic);
  for (const size_t byte : {size_t{1}, size_t{0}, header.size() % 256, header.size() / 256})
    bytes += static_cast<char>(byte);
  return bytes.append(header).append(asText(array.bytes()));
}

std::string npzBytes(const NamedTensors& arrays) {
  std::vector<std::pair<std::string, std::string>> entries;
  for (const auto& [name, array] : arrays) entries.emplace_back(name + ".npy", npyBytes(array));
  return zipped(entries);
}

}  // namespace ceras
