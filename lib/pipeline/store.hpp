// Results of jobs, each under its fingerprint. Any number of processes may share the folder.
#pragma once

#include "pipeline/forecast.hpp"
#include "support/json.hpp"

namespace ceras {

class Store {
 public:
  /// Makes the folder. Throws Error if it has other files and is no store.
  explicit Store(std::string folder);
  static bool isAt(const std::string& folder);

  /// Returns the paths of the files. The diagrams come from Drawing::Inspected.
  std::vector<std::string> keep(const Optimized& done) const;
  void keep(const std::string& key, const Forecast& forecast) const;

  /// Each gives nothing unless its files are all there and whole.
  std::optional<Json> report(const std::string& key) const;
  std::optional<Forecast> forecast(const std::string& key) const;

  std::string modelPath(const std::string& key) const { return folder_ + "/" + key + ".json"; }
  static std::string pageName(const std::string& key) { return key + ".html"; }

 private:
  std::string pathOf(const std::string& name) const { return folder_ + "/" + name; }

  std::string folder_;
};

}  // namespace ceras
