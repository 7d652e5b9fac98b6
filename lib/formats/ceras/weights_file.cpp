#include "formats/ceras/weights_file.hpp"

#include "support/hash.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr std::string_view kHashPrefix = "xxh3:";
/// Small enough to still be in the cache when it is written after being hashed.
constexpr size_t kHashChunk = size_t{512} << 10U;

class ChunkHasher {
 public:
  /// Also hands each chunk to `then`.
  void add(std::string_view bytes, const std::function<void(std::string_view)>& then) {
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

std::string hashOf(const InputFile& file) {
  ChunkHasher hasher;
  hasher.add(file.text(), [](std::string_view) {});
  return hasher.str();
}

std::string interimName(const std::string& name, const std::string& hash) {
  return withExtension(name, "." + hash.substr(kHashPrefix.size()) + ".safetensors");
}

}  // namespace

WeightsFile openWeights(const std::string& modelPath, const std::string& name,
                        const std::string& hash) {
  if (!hash.empty() &&
      (!hash.starts_with(kHashPrefix) ||
       hash.find_first_not_of("0123456789abcdef", kHashPrefix.size()) != std::string::npos))
    fail("weights_hash must be '{}' and 16 hexadecimal digits", kHashPrefix);
  const std::string stable = pathBeside(modelPath, name);
  std::vector<std::string> candidates{stable};
  if (!hash.empty()) {
    const std::string interim = pathBeside(modelPath, interimName(name, hash));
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

void saveWithWeights(const std::string& modelPath, const WeightsFile& weights,
                     const std::function<std::string(const std::string&)>& modelText,
                     bool durable) {
  OutputFile data(weights.path);
  ChunkHasher hasher;
  writeSafetensors(weights.tensors, [&](std::string_view bytes) {
    hasher.add(bytes, [&](std::string_view chunk) { data.write(chunk); });
  });
  data.finish(durable);
  OutputFile model(modelPath);
  model.write(modelText(hasher.str()));
  model.finish(durable);

  const std::string interim = interimName(weights.path, hasher.str());
  data.commitAs(interim);
  model.commit();
  try {
    renameFile(interim, weights.path);
  } catch (const Error&) {
    return;  // The new model is in place, and readers find its weights under the interim name.
  }
}

}  // namespace ceras
