// The library trusts its input, and a damaged file can crash it or keep it busy for ever. So a
// child process lists what the file holds and where, and this one reads the list.
#include "formats/keras/hdf5.hpp"

#include <algorithm>
#include <cstring>

#include <hdf5.h>
#include <hdf5_hl.h>

#include "ir/dtype.hpp"
#include "support/json_tree.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace ceras::keras {
namespace {

constexpr std::string_view kDamaged = "the HDF5 file is truncated or damaged";

template <class T>
T checked(T result) {
  if (result < 0) fail("{}", kDamaged);
  return result;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

std::vector<std::string> textsOf(hid_t attribute) {
  const Handle type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING) return {};
  const size_t count = checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))));
  const size_t width = H5Tget_size(type);
  if (count > H5Aget_storage_size(attribute)) fail("{}", kDamaged);
  std::vector<char> bytes(count * width + 1);
  checked(H5Aread(attribute, type, bytes.data()));
  std::vector<std::string> texts;
  for (size_t i = 0; i < count; ++i) {
    const char* text = &bytes[i * width];
    if (H5Tis_variable_str(type) > 0) {
      std::memcpy(&text, &bytes[i * width], sizeof text);
      texts.emplace_back(text ? text : "");
    } else {
      texts.emplace_back(text, ::strnlen(text, width));
    }
  }
  return texts;
}

/// Keras stores bfloat16 as two opaque bytes.
DType floatTypeOf(hid_t type) {
  const size_t size = H5Tget_size(type);
  if (H5Tget_class(type) == H5T_OPAQUE && size == 2) return DType::BFloat16;
  if (H5Tget_class(type) != H5T_FLOAT) return DType::Unknown;
  if (size == 2 && H5Tget_order(type) == H5T_ORDER_LE) return DType::Float16;
  return H5Tequal(type, H5T_IEEE_F64LE) > 0 ? DType::Float64 : DType::Float32;
}

JsonTree listDataset(hid_t dataset, const std::string& path) {
  constexpr int64_t kBestCompression = 2000;
  const Handle properties(H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) != 0)
    fail("its dataset '{}' refers to another file", path);
  const Handle type(H5Dget_type(dataset));
  const DType dtype = floatTypeOf(type);
  if (dtype == DType::Unknown) return {};
  const Handle space(H5Dget_space(dataset));
  std::vector<hsize_t> dims(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, dims.data(), nullptr));
  const Ints shape(dims.begin(), dims.end());
  const bool converts = dtype == DType::Float32 && H5Tequal(type, H5T_IEEE_F32LE) <= 0;
  const haddr_t offset = H5Dget_offset(dataset);
  if (offset != HADDR_UNDEF && !converts)
    return {{"dtype", nameOf(dtype)}, {"shape", shape}, {"offset", offset}};
  const int64_t size = byteSize(dtype, elementCount(shape));
  if (static_cast<hsize_t>(size / kBestCompression) > H5Dget_storage_size(dataset))
    fail("{}", kDamaged);
  std::string bytes(size, '\0');
  checked(H5Dread(dataset, converts ? H5T_IEEE_F32LE : type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                  bytes.data()));
  return {{"dtype", nameOf(dtype)}, {"shape", shape}, {"bytes", toBase64(bytes)}};
}

JsonTree listGroup(hid_t group) {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  checked(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
  const auto spell = [&](const std::string& name) {
    std::vector<std::string> texts = textsOf(Handle(H5Aopen(group, name.c_str(), H5P_DEFAULT)));
    texts.insert(texts.begin(), name);
    return texts;
  };
  return {{"attributes", jsonList(names, spell)}};
}

std::string listFile(std::string_view bytes) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);  // A file may name a filter, but cannot make us load one.
  const Handle file(H5LTopen_file_image(const_cast<char*>(bytes.data()), bytes.size(),
                                        H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
  std::vector<std::string> paths{""};
  const auto collect = [](hid_t, const char* path, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type == H5L_TYPE_HARD)
      static_cast<std::vector<std::string>*>(list)->emplace_back(path);
    return 0;
  };
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, collect, &paths));
  return jsonLine(jsonList(paths, [&](const std::string& path) {
    const Handle object(H5Oopen(file, ("/" + path).c_str(), H5P_DEFAULT));
    JsonTree entry =
        H5Iget_type(object) == H5I_DATASET ? listDataset(object, path) : listGroup(object);
    addKey(entry, "path", path);
    return entry;
  }));
}

Tensor tensorOf(const Json& entry, const std::shared_ptr<const InputFile>& file) {
  if (!entry.find("dtype")) return {};
  const DType dtype = parseDType(entry.at("dtype").text());
  Ints shape;
  for (const Json& dim : entry.at("shape").array()) shape.push_back(dim.integer());
  if (const auto bytes = entry.find("bytes"))
    return Tensor::copyOf(dtype, shape, asBytes(fromBase64(bytes->text())));
  const uint64_t offset = entry.at("offset").unsignedInteger();
  const uint64_t size = byteSize(dtype, elementCount(shape));
  if (offset > file->text().size() || size > file->text().size() - offset) fail("{}", kDamaged);
  const std::string_view part = file->text().substr(offset, size);
  return {dtype, shape, asBytes(part), file->hold(part)};
}

}  // namespace

Hdf5File::Hdf5File(const std::shared_ptr<const InputFile>& file) {
  const std::chrono::seconds patience(10 + (file->text().size() >> 24U));
  const auto list = inIsolation([&] { return listFile(file->text()); }, patience);
  if (!list) fail("{}", kDamaged);
  const Json entries = Json::parse(*list);
  for (const Json& entry : entries.array()) {
    std::string path = entry.at("path").text();
    std::replace(path.begin(), path.end(), '\\', '/');  // Some versions write these on Windows.
    if (!entry.find("attributes")) {
      datasets[path] = tensorOf(entry, file);
      continue;
    }
    groups.insert(path);
    for (const Json& attribute : entry.at("attributes").array()) {
      const Json::Array texts = attribute.array();
      std::vector<std::string>& values = attributes[{path, texts.at(0).text()}];
      for (const Json& text : std::span(texts).subspan(1)) values.push_back(text.text());
    }
  }
}

bool Hdf5File::hasGroupIn(const std::string& folder) const {
  const auto next = groups.lower_bound(folder);
  return next != groups.end() && next->starts_with(folder);
}

std::vector<std::string> Hdf5File::texts(const std::string& group,
                                         const std::string& attribute) const {
  const auto found = attributes.find({group, attribute});
  return found == attributes.end() ? std::vector<std::string>() : found->second;
}

}  // namespace ceras::keras
