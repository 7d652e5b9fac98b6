#include "formats/ceras/weights_file.hpp"

#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr std::string_view kHashPrefix = "xxh3:";
/// Small enough to still be in the cache when it is written after being hashed.
constexpr size_t kHashChunk = size_t{512} << 10U;

class ChunkHasher {
 public:
  /// Also hands each chunk to `then`.
  void add(std::string_view bytes, const ByteSink& then) {
    for (size_t at = 0; at < bytes.size(); at += kHashChunk) {
      const std::string_view chunk = bytes.substr(at, kHashChunk);
      hasher_.add(chunk);
      then(chunk);
    }
  }
  std::string str() const { return fmt::format("{}{:016x}", kHashPrefix, hasher_.digest()); }

 private:
  Hasher hasher_;
};

std::string hashOf(
    const InputFile& file, const ByteSink& then = [](std::string_view) {}) {
  ChunkHasher hasher;
  hasher.add(file.text(), then);
  return hasher.str();
}

}  // namespace

std::string hashedWeightsPath(const std::string& path, const std::string& hash) {
  return withExtension(path, "." + hash.substr(kHashPrefix.size()) + ".safetensors");
}

WeightsFile openWeights(const std::string& modelPath, const std::string& name,
                        const std::string& hash) {
  if (!hash.empty() &&
      (!hash.starts_with(kHashPrefix) ||
       hash.find_first_not_of("0123456789abcdef", kHashPrefix.size()) != std::string::npos))
    fail("weights_hash must be '{}' and 16 hexadecimal digits", kHashPrefix);
  const std::string stable = pathBeside(modelPath, name);
  std::vector<std::string> candidates{stable};
  if (!hash.empty()) {
    const std::string interim = pathBeside(modelPath, hashedWeightsPath(name, hash));
    if (fileExists(interim)) candidates.insert(candidates.begin(), interim);
  }
  for (const std::string& path : candidates) {
    const auto file = InputFile::open(path);
    if (!hash.empty() && hashOf(*file) != hash) continue;
    return {path, withContext([&] { return path; }, [&] { return readSafetensors(file); })};
  }
  fail(
      "'{}' is damaged or holds another model's weights: its hash is not {}. If you changed it "
      "on purpose, remove the key weights_hash",
      stable, hash);
}

std::string writeWeightsFile(const NamedTensors& tensors, const ByteSink& write) {
  ChunkHasher hasher;
  writeSafetensors(tensors, [&](std::string_view bytes) { hasher.add(bytes, write); });
  return hasher.str();
}

bool namesWeights(std::string_view model, const std::string& path) {
  const auto name = Json::parse(model).find("weights");
  return name && name->text() == fileName(path);
}

bool isWeightsFileOf(std::string_view model, const std::string& path) {
  const auto hash = Json::parse(model).find("weights_hash");
  if (!hash || !namesWeights(model, path)) return false;
  const auto file = InputFile::open(path);
  return hashOf(*file, [&](std::string_view chunk) { file->release(chunk); }) == hash->text();
}

}  // namespace ceras
