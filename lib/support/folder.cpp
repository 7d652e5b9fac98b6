#include "support/folder.hpp"

#include <algorithm>
#include <filesystem>

#include "support/hash.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr std::string_view kListName = "/.generated.json";

std::string hashText(std::string_view contents) {
  return fmt::format("{:016x}", Hasher().add(contents).digest());
}

}  // namespace

OutputFolder::OutputFolder(std::string path, std::vector<std::string> inputs)
    : path_(std::move(path)), inputs_(std::move(inputs)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  const std::string list = path_ + std::string(kListName);
  makeFolder(path_);
  lock_.emplace(list);
  if (!fileExists(list)) return;
  withContext([&] { return std::string_view(list); },
              [&] {
                const Json hashes = Json::parse(InputFile::open(list)->text());
                for (const auto& [name, hash] : hashes.object()) {
                  pathBeside(list, name);
                  before_[name] = hash.text();
                }
              });
}

void OutputFolder::makeFolder(const std::string& path) {
  std::error_code error;
  if (path.empty() || std::filesystem::is_directory(path, error)) return;
  makeFolder(std::filesystem::path(path).parent_path());
  const Uninterrupted section;
  if (std::filesystem::create_directory(path, error)) madeFolders_.emplace_back().adopt(path);
  if (error) fail("cannot make the folder '{}': {}", path, error.message());
}

bool OutputFolder::isInput(const std::string& path) const {
  return std::any_of(inputs_.begin(), inputs_.end(),
                     [&](const std::string& input) { return sameFile(input, path); });
}

std::string OutputFolder::present(const std::string& name) const {
  const std::string path = path_ + "/" + name;
  return fileExists(path) ? std::string(InputFile::open(path)->text()) : "";
}

bool OutputFolder::add(const std::string& name, std::string_view contents, WhenEdited policy) {
  const std::string path = path_ + "/" + name;
  const std::string hash = after_[name] = hashText(contents);
  if (fileExists(path)) {
    const std::string found = hashText(InputFile::open(path)->text());
    if (found == hash) return true;  // It keeps its date, and make has less to do.
    if (isInput(path)) fail("writing '{}' would destroy an input; choose another folder", path);
    const auto listed = before_.find(name);
    if (listed == before_.end() || (listed->second != found && policy != Replace)) {
      if (policy == Keep) {
        kept_.push_back(path);
        return false;
      }
      fail("'{}' {}; move it away, or choose another folder", path,
           listed == before_.end() ? "is not a generated file" : "has been edited");
    }
  }
  makeFolder(std::filesystem::path(path).parent_path());
  files_.emplace_back(path).write(contents);
  files_.back().finish();
  return true;
}

std::vector<std::string> OutputFolder::written() const {
  std::vector<std::string> paths;
  for (const OutputFile& file : files_) paths.push_back(file.path());
  return paths;
}

void OutputFolder::commit() {
  JsonTree list = JsonTree::object();
  for (const auto& [name, hash] : after_) addKey(list, name, hash);
  files_.emplace_back(path_ + std::string(kListName)).write(jsonFile(list));
  files_.back().finish();
  const Uninterrupted section;
  for (OutputFile& file : files_) file.commit();
  for (Temporary& folder : madeFolders_) folder.keep();
  for (const auto& [name, hash] : before_) {
    const std::string path = path_ + "/" + name;
    if (after_.contains(name) || !fileExists(path) || isInput(path)) continue;
    hashText(InputFile::open(path)->text()) == hash ? removeFile(path) : kept_.push_back(path);
  }
}

}  // namespace ceras
