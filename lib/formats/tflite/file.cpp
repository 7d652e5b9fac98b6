#include "formats/tflite/file.hpp"

#include <algorithm>

#include "ir/dtype.hpp"

namespace ceras::tflite {
namespace {

// The schema's fields.
enum ModelField { kVersion, kCodes, kGraphs, kBuffers = 4 };
enum CodeField { kOldCode, kCustomName, kCode = 3 };
enum GraphField { kTensors, kGraphInputs, kGraphOutputs, kOperators };
enum OperatorField { kCodeIndex, kInputs, kOutputs, kOptions = 4, kCustomOptions };
enum TensorField {
  kShape,
  kType,
  kBuffer,
  kName,
  kQuantization,
  kIsVariable,
  kSparsity,
  kExternal = 10
};
enum QuantizationField { kScales = 2, kZeros, kAxis = 6 };
enum BufferField { kData, kOffset, kSize };

constexpr int64_t kCustomCode = 32;
/// A larger file has its weights behind the FlatBuffer.
constexpr size_t kLargestBuffer = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

DType dtypeOf(int64_t type, const std::string& name) {
  constexpr int64_t kInt4 = 17;
  constexpr std::array kTypes{DType::Float32, DType::Float16, DType::Int32, DType::UInt8,
                              DType::Int64,   DType::Unknown, DType::Bool,  DType::Int16,
                              DType::Unknown, DType::Int8};
  if (type < 0 || type >= std::ssize(kTypes) || kTypes[type] == DType::Unknown) {
    fail<Unsupported>("the tensor '{}' has {}, which is not supported", name,
                      type == kInt4 ? "4 bits" : fmt::format("TFLite's type number {}", type));
  }
  return kTypes[type];
}

}  // namespace

File::File(std::string_view bytes)
    : bytes_(bytes),
      verifier_(reinterpret_cast<const uint8_t*>(bytes.data()),
                std::min(bytes.size(), kLargestBuffer)) {
  const Flat model(bytes, verifier_);
  if (const auto version = model.number<uint32_t>(kVersion); version != 3)
    fail("this TensorFlow Lite file has the schema version {}, and only 3 is known", version);
  const std::vector<Flat> graphs = model.tables(kGraphs);
  if (graphs.empty()) fail("this TensorFlow Lite file has no graph");
  const std::vector<Flat> codes = model.tables(kCodes);
  buffers_ = model.tables(kBuffers);
  tensors_ = graphs[0].tables(kTensors);
  inputs = graphs[0].list<int32_t, int64_t>(kGraphInputs);
  outputs = graphs[0].list<int32_t, int64_t>(kGraphOutputs);
  for (const Flat& entry : graphs[0].tables(kOperators)) {
    const auto index = entry.number<uint32_t>(kCodeIndex);
    if (index >= codes.size()) fail("operator {} has a code that the file lacks", operators.size());
    const int64_t code = std::max<int64_t>(codes[index].number<int8_t>(kOldCode),
                                           codes[index].number<int32_t>(kCode));
    const Operator& added = operators.emplace_back(Operator{
        code == kCustomCode ? std::string(codes[index].bytes(kCustomName)) : builtinName(code),
        entry.list<int32_t, int64_t>(kInputs), entry.list<int32_t, int64_t>(kOutputs),
        entry.table(kOptions), entry.bytes(kCustomOptions)});
    spend(added.type.size() + sizeof(int64_t) * (added.inputs.size() + added.outputs.size()));
  }
}

void File::spend(size_t bytes) {
  spent_ += bytes;
  if (spent_ > 64 * bytes_.size() + (size_t{16} << 20U))
    fail("it uses its parts so often that it would grow to more than 64 times its size");
}

TensorInfo File::tensor(int64_t index) {
  if (index < 0 || index >= std::ssize(tensors_)) fail("the file has no tensor {}", index);
  const Flat& entry = tensors_[index];
  const Flat quantization = entry.table(kQuantization);
  TensorInfo info{.name = std::string(entry.bytes(kName)),
                  .shape = entry.list<int32_t, int64_t>(kShape),
                  .scales = quantization.list<float>(kScales),
                  .zeros = quantization.list<int64_t>(kZeros),
                  .axis = quantization.number<int32_t>(kAxis)};
  spend(info.name.size() +
        sizeof(int64_t) * (info.shape.size() + info.scales.size() + info.zeros.size()));
  if (info.name.empty()) info.name = fmt::format("tensor{}", index);
  info.dtype = dtypeOf(entry.number<int8_t>(kType), info.name);
  for (const auto& [has, what] :
       {std::pair(entry.flag(kIsVariable), "holds a state"),
        {static_cast<bool>(entry.table(kSparsity)), "is sparse"},
        {entry.number<uint32_t>(kExternal) != 0, "lies in another file"}}) {
    if (has) fail<Unsupported>("the tensor '{}' {}, which is not supported", info.name, what);
  }
  const auto buffer = entry.number<uint32_t>(kBuffer);
  if (buffer >= std::max<size_t>(buffers_.size(), 1))
    fail("the file lacks the data of '{}'", info.name);
  const Flat data = buffers_.empty() ? Flat() : buffers_[buffer];
  info.bytes = data.bytes(kData);
  if (const auto offset = data.number<uint64_t>(kOffset); offset > 1)
    info.bytes =
        bytes_.substr(std::min<uint64_t>(offset, bytes_.size()), data.number<uint64_t>(kSize));
  const int64_t count = withContext([&] { return "the tensor '" + info.name + "'"; },
                                    [&] { return elementCount(info.shape); });
  info.isConstant = !info.bytes.empty() || count == 0;
  if (info.isConstant && std::ssize(info.bytes) != byteSize(info.dtype, count))
    fail("the tensor '{}' has {} bytes, which do not fit its shape {}", info.name,
         info.bytes.size(), listText(info.shape));
  if (info.zeros.size() != info.scales.size())
    info.zeros.resize(info.scales.size(), info.zeros.empty() ? 0 : info.zeros[0]);
  return info;
}

}  // namespace ceras::tflite
