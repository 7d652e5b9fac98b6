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

StoredArray readNpy(const std::shared_ptr<const InputFile>& file) {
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
  if (description[1] != '>' && !columnMajor) return {x, file};
  if (description[1] == '>') x = byteSwapped(x);
  return {columnMajor && x.size() > 0 ? ops::transposed(x, ops::offsets(x.rank(), -1, x.rank() - 1))
                                      : x};
}

/// A large entry is unpacked into a temporary file.
std::shared_ptr<const InputFile> unpacked(const InputFile& file, const ZipReader& archive,
                                          const std::string& entry) {
  constexpr size_t kMostInMemory = size_t{8} << 20U;
  std::string pending;
  std::optional<Spool> spool;
  archive.read(entry, [&](std::string_view piece) {
    pending += piece;
    if (pending.size() < kMostInMemory) return;
    (spool ? *spool : spool.emplace()).append(pending);
    pending.clear();
    file.release(file.text());
  });
  if (!spool) return InputFile::fromMemory(std::move(pending));
  spool->append(pending);
  return spool->contents();
}

Tensor storable(const Tensor& x) { return x.dtype() == DType::BFloat16 ? x.as(DType::Float32) : x; }

/// As NumPy's, it leaves room for the first axis to grow.
std::string npyHeader(DType dtype, const Ints& shape) {
  constexpr size_t kRoom = 21;
  const auto* type = std::find_if(kNpyTypes.begin(), kNpyTypes.end(),
                                  [&](const auto& entry) { return entry.second == dtype; });
  if (type == kNpyTypes.end()) fail("a .npy file cannot hold {}", nameOf(dtype));
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   bitsOf(dtype) == 8 ? '|' : '<', type->first, join(shape, ", "),
                                   shape.size() == 1 ? "," : "");
  header.append(kRoom - (shape.empty() ? 0 : std::to_string(shape[0]).size()), ' ');
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  std::string bytes(kNpyMagic);
  for (const size_t byte : {size_t{1}, size_t{0}, header.size() % 256, header.size() / 256})
    bytes += static_cast<char>(byte);
  return bytes + header;
}

}  // namespace

Tensor StoredArray::read(int64_t first, int64_t count) const {
  constexpr ptrdiff_t kMappedAround = ptrdiff_t{2} << 20U;  // By the system, with a page.
  const std::span<const std::byte> bytes = all.part(first, count).bytes();
  Tensor copy = Tensor::copyOf(all.dtype(), {count}, bytes);
  if (file && count > 0) {
    const ptrdiff_t at = asText(bytes).data() - file->text().data();
    file->release(file->text().substr(std::max<ptrdiff_t>(at - kMappedAround, 0),
                                      bytes.size() + 2 * kMappedAround));
  }
  return copy;
}

StoredArrays readArrays(const std::shared_ptr<const InputFile>& file,
                        const std::vector<std::string>& needed) {
  if (!file->text().starts_with("PK")) return {{"", readNpy(file)}};
  const ZipReader archive(file->text());
  StoredArrays arrays;
  std::string skipped;
  for (const std::string& entry : archive.names()) {
    const bool namedNpy = entry.ends_with(".npy");
    const std::string name = entry.substr(0, entry.size() - (namedNpy ? 4 : 0));
    const auto contents = unpacked(*file, archive, entry);
    if (!namedNpy && !contents->text().starts_with(kNpyMagic)) continue;
    try {
      StoredArray array = withContext([&] { return fmt::format("array '{}'", name); },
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
  const Tensor x = storable(array);
  return npyHeader(x.dtype(), x.shape()).append(asText(x.bytes()));
}

TensorType joinedType(TensorType first, TensorType second) {
  const std::string complaint = fmt::format("{} cannot be joined to {}", second.str(), first.str());
  for (TensorType* type : {&first, &second}) {
    if (type->rank() == 0) type->shape->emplace_back(1);
  }
  first.shape->front() = second.shape->front() = first.dim(0).value() + second.dim(0).value();
  if (contradicts(first, second)) fail("{}", complaint);
  return first;
}

void GrowingArray::append(const Tensor& part) {
  const Tensor x = storable(part);
  if (!type_.shape) spool_.append(npyHeader(x.dtype(), x.shape()));
  type_ = type_.shape ? joinedType(type_, x.type()) : x.type();
  spool_.append(asText(x.bytes()));
}

const Spool& GrowingArray::finish() {
  spool_.writeAt(0, npyHeader(type_.dtype, type_.dims()));
  return spool_;
}

}  // namespace ceras
