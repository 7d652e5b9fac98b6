#include "formats/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include <zip.h>

#include "ops/common.hpp"

namespace ceras {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view headerValue(std::string_view header, std::string_view key) {
  const size_t at = header.find(fmt::format("'{}':", key));
  const size_t value =
      at == std::string::npos ? at : header.find_first_not_of(' ', at + key.size() + 3);
  if (value == std::string::npos) fail("its header has no '{}'", key);
  return header.substr(value);
}

DType npyType(std::string_view description) {
  constexpr std::array<std::pair<std::string_view, DType>, 12> kTypes = {{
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
  for (const auto& [code, dtype] : kTypes) {
    if (description.size() == 4 && description.ends_with(code) && description[1] != '>')
      return dtype;
  }
  fail("its dtype {}' is not a little-endian number", description);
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
  const size_t start = all[kNpyMagic.size()] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &all[8], start - 8);
  if (length > all.size() - start) fail("it is truncated");
  const std::string_view header = all.substr(start, length);
  const std::string_view description = headerValue(header, "descr");
  const DType dtype = npyType(description.substr(0, description.find('\'', 1)));
  Ints shape = npyShape(headerValue(header, "shape"));
  const bool columnMajor = headerValue(header, "fortran_order").starts_with("True");
  if (columnMajor) std::reverse(shape.begin(), shape.end());
  const Tensor x(dtype, shape, asBytes(all.substr(start + length)), file);
  return columnMajor && x.size() > 0 ? ops::transposed(x, ops::offsets(x.rank(), -1, x.rank() - 1))
                                     : x;
}

std::string unzip(zip_t* archive, zip_int64_t index) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!entry) fail("{}", zip_strerror(archive));
  std::string contents;
  std::array<char, 65536> chunk{};
  while (const zip_int64_t count = zip_fread(entry.get(), chunk.data(), chunk.size())) {
    if (count < 0) fail("{}", zip_file_strerror(entry.get()));
    contents.append(chunk.data(), count);
  }
  return contents;
}

}  // namespace

NamedTensors readArrays(const std::shared_ptr<const InputFile>& file) {
  const std::string_view all = file->text();
  if (!all.starts_with("PK")) return {{"", readNpy(file)}};
  zip_source_t* source = zip_source_buffer_create(all.data(), all.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    fail("the archive is truncated or damaged");
  }
  NamedTensors arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* stored = zip_get_name(archive.get(), i, 0);
    std::string name = stored ? stored : "";
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    arrays[name] =
        withContext([&] { return fmt::format("array '{}'", name); },
                    [&] { return readNpy(InputFile::fromMemory(unzip(archive.get(), i))); });
  }
  return arrays;
}

}  // namespace ceras
