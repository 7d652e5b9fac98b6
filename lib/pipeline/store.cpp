#include "pipeline/store.hpp"

#include <filesystem>

#include "report/html/page.hpp"
#include "support/hash.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr const char* kMark = "/.ceras-store";

std::string hashOfFile(const std::string& path) {
  return std::to_string(Hasher().add(InputFile::open(path)->text()).digest());
}

/// A file that is missing or damaged only costs the work again.
template <class Read>
auto readIfWhole(const std::string& path, const Read& read) -> decltype(read(Json::parse(""))) {
  try {
    return read(Json::parse(InputFile::open(path)->text()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Store::Store(std::string folder) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  const bool isEmpty = !error && std::filesystem::is_empty(folder_, error);
  if (error) fail("cannot make the folder '{}': {}", folder_, error.message());
  // A folder is its mark, since that appears at once for all who start together.
  if (isEmpty) std::filesystem::create_directory(folder_ + kMark, error);
  if (error) fail("cannot write to '{}': {}", folder_, error.message());
  if (!isAt(folder_)) fail("'{}' has other files in it; choose a new or empty folder", folder_);
}

bool Store::isAt(const std::string& folder) { return isFolder(folder + kMark); }

std::vector<std::string> Store::keep(const Optimized& done) const {
  const std::string& key = done.fingerprint;
  std::vector<std::string> paths{pathOf(pageName(key))};
  writeFile(paths[0], html::reportPage(done.before, done.after, done.outcome));
  if (done.outcome.failure.empty())
    paths.push_back(saveModel(done.model, modelPath(key), {WeightStorage::Inline}).at(0));
  JsonTree report = reportJson(done.outcome);
  for (const std::string& path : paths) report["stored"][fileName(path)] = hashOfFile(path);
  writeFile(paths.emplace_back(pathOf(key + ".report.json")), jsonFile(report));
  return paths;
}

void Store::keep(const std::string& key, const Forecast& forecast) const {
  writeFile(pathOf(key + ".forecast.json"),
            jsonFile({{"ms", orNull(forecast.ms)}, {"weights", forecast.weights}}));
}

std::optional<Json> Store::report(const std::string& key) const {
  return readIfWhole(pathOf(key + ".report.json"), [&](const Json& report) -> std::optional<Json> {
    for (const auto& [name, hash] : report.at("stored").object()) {
      if (hashOfFile(pathOf(fileName(name))) != hash.text()) return std::nullopt;
    }
    return report;
  });
}

std::optional<Forecast> Store::forecast(const std::string& key) const {
  return readIfWhole(pathOf(key + ".forecast.json"), [](const Json& json) {
    const std::optional<double>& ms = json.tree().value("ms", JsonTree()).is_number()
                                          ? std::optional(json.at("ms").real())
                                          : std::nullopt;
    return std::optional(Forecast{ms, json.at("weights").text()});
  });
}

}  // namespace ceras
