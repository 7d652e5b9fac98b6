// Test vectors as files: for $readmemh, for AMD's and Intel's memory generators, for C and NumPy.
#include "codegen/vectors.hpp"
#include "formats/npy.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras::vectors {
namespace {

/// Calls `take` with the hexadecimal digits of each word.
void forEachWord(const Vector& vector, int64_t perWord,
                 const std::function<void(std::string_view)>& take) {
  const std::span values(vector.values.data<int64_t>(), vector.values.size());
  std::string word(ceilDiv(vector.bits * perWord, 4), '0');
  for (size_t first = 0; first < values.size(); first += perWord) {
    auto digit = word.rbegin();
    unsigned nibble = 0;
    unsigned filled = 0;
    for (size_t i = first; i < first + perWord; ++i) {
      const auto value = static_cast<uint64_t>(i < values.size() ? values[i] : 0);
      for (int64_t bit = 0; bit < vector.bits; ++bit) {
        nibble |= (value >> bit & 1U) << filled;
        if (++filled < 4) continue;
        *digit++ = "0123456789abcdef"[std::exchange(nibble, 0)];
        filled = 0;
      }
    }
    if (filled > 0) *digit = "01234567"[nibble];
    take(word);
  }
}

DType storageOf(const Vector& vector) {
  return vector.bits <= 8    ? DType::Int8
         : vector.bits <= 16 ? DType::Int16
         : vector.bits <= 32 ? DType::Int32
                             : DType::Int64;
}

std::string cArray(const Vector& vector) {
  constexpr int64_t kInALine = 16;
  std::string text =
      fmt::format("// Row-major {}.\n#include <stdint.h>\n\nstatic const {}_t vector_{}[{}] = {{",
                  listText(vector.values.shape()), nameOf(storageOf(vector)), vector.stem,
                  vector.values.size());
  for (int64_t i = 0; i < vector.values.size(); ++i)
    text +=
        fmt::format("{}{},", i % kInALine == 0 ? "\n  " : " ", vector.values.data<int64_t>()[i]);
  return text + "\n};\n";
}

std::string contentsOf(const Vector& vector, const std::string& format, int64_t perWord) {
  if (format == "npy") return npyBytes(vector.values.as(storageOf(vector)));
  if (format == "c") return cArray(vector);
  std::string text;
  if (format == "hex") {
    forEachWord(vector, perWord, [&](std::string_view word) { text.append(word) += '\n'; });
    return text;
  }
  size_t address = 0;
  if (format == "coe") {
    forEachWord(vector, perWord, [&](std::string_view word) {
      text.append(address++ > 0 ? ",\n" : "").append(word);
    });
    return "memory_initialization_radix=16;\nmemory_initialization_vector=\n" + text + ";\n";
  }
  forEachWord(vector, perWord,
              [&](std::string_view word) { text += fmt::format("{:x} : {};\n", address++, word); });
  return fmt::format(
      "DEPTH = {};\nWIDTH = {};\nADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\nCONTENT\nBEGIN\n{}END;\n",
      address, vector.bits * perWord, text);
}

}  // namespace

const std::vector<std::string>& extraFormats() {
  static const std::vector<std::string> formats{"coe", "mif", "c", "npy"};
  return formats;
}

void addFiles(const Inference& inference, const FileOptions& options, OutputFolder& folder) {
  std::set<std::string> formats(options.formats.begin(), options.formats.end());
  formats.insert("hex");
  std::set<std::string> written;
  JsonTree tensors = JsonTree::object();
  for (Vector vector : inference.vectors) {
    JsonTree entry{{"file", vector.stem + ".hex"},
                   {"shape", vector.values.shape()},
                   {"bits", vector.bits},
                   {"signed", true}};
    addIfAny(entry, vector.facts);
    if (vector.channelsLast) entry["axes"] = plan::channelsLast(4);
    addKey(tensors, vector.name, std::move(entry));
    if (!written.insert(vector.stem).second) continue;
    vector.values = vector.inFileOrder();
    for (const std::string& format : formats) {
      folder.add(vector.stem + "." + (format == "c" ? "h" : format),
                 contentsOf(vector, format, options.valuesPerWord), OutputFolder::Replace);
    }
  }
  const auto spell = std::mem_fn(&Inference::Layer::entry);
  const auto spellJob = [&](const Inference::UnitCall& job) {
    JsonTree entry = job.entry;
    entry["layers"] = jsonList(job.layers, spell);
    return entry;
  };
  JsonTree manifest{{"format", "ceras-vectors"},
                    {"version", 1},
                    {"values_per_word", options.valuesPerWord},
                    {"tensors", std::move(tensors)},
                    {"layers", jsonList(inference.layers, spell)}};
  if (inference.tiled) addKey(manifest, "jobs", jsonList(inference.jobs, spellJob));
  const auto isTall = [&](const JsonTree& parent, auto, auto&) { return &parent == &manifest; };
  folder.add("manifest.json", jsonFile(manifest, isTall), OutputFolder::Replace);
}

}  // namespace ceras::vectors
