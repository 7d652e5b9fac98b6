// A folder of generated files, which people may edit and add to.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "support/files.hpp"

namespace ceras {

/// Nothing changes until commit(). A list in the folder holds the hash of each generated file, so
/// that the next run tells them from people's work, and removes those that it does not write again.
class OutputFolder {
 public:
  /// What to do with a generated file that has changed since.
  enum WhenEdited { Replace, Refuse, Keep };

  /// None of the `inputs` is ever replaced or removed.
  OutputFolder(std::string path, std::vector<std::string> inputs);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// A file of that name that was not generated is kept if `policy` says so, and otherwise is an
  /// Error. `name` may lie one folder down.
  void add(const std::string& name, std::string_view contents, WhenEdited policy);
  void commit();
  /// The paths of the files that were kept.
  const std::vector<std::string>& kept() const { return kept_; }

 private:
  void makeFolder(const std::string& path);
  bool isInput(const std::string& path) const;

  std::string path_;
  std::vector<std::string> inputs_;
  /// Hashes by name.
  std::map<std::string, std::string> before_;
  std::map<std::string, std::string> after_;
  std::list<OutputFile> files_;
  std::vector<std::string> kept_;
  std::vector<std::string> madeFolders_;
};

}  // namespace ceras
