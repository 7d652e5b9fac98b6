#include "codegen/naming.hpp"

#include <utility>

#include <dlfcn.h>

#include "codegen/spelling.hpp"
#include "support/text.hpp"

namespace ceras::cpp {

Naming::Naming(std::string name) : name_(std::move(name)) {
  if (name_.empty()) return;
  // Our own files and targets, and the targets that CMake reserves.
  constexpr std::string_view kOurs =
      " all circuit clean cpu_meter help install jobs kernels layer_test package reference runtime "
      "test ";
  checkGlobalName(name_, "--name", "namespace");
  if (kOurs.find(" " + lowered(name_) + " ") != std::string::npos || name_.starts_with("driver_") ||
      name_ == "weights" || lowered(name_) == "main")
    fail("--name '{}' is that of another part of the project", name_);
  if (::dlsym(RTLD_DEFAULT, name_.c_str()))
    fail("--name '{}' cannot be the name of a C++ namespace: the C library has taken it", name_);
}

std::string Naming::of(std::string_view text) const {
  std::string result(text);
  if (name_.empty()) return result;
  const std::pair<std::string_view, std::string> changes[] = {
      {"model.hpp", name_ + ".hpp"},
      {"model.cpp", name_ + ".cpp"},
      {"weights.bin", name_ + ".bin"},
      {"(model ", "(" + name_ + " "},
      {"PRIVATE model)", "PRIVATE " + name_ + ")"},
      {"`model`", "`" + name_ + "`"},
      {"(self-test ", "(" + name_ + "-self-test "},
      {"NAME self-test COMMAND self-test", fmt::format("NAME {0} COMMAND {0}-self-test", name_)},
      {"ceras::generated", name_},
      {"ceras::kernels", name_ + "::kernels"}};
  for (const auto& [old, fresh] : changes) {
    for (size_t at = 0; (at = result.find(old, at)) != std::string::npos; at += fresh.size())
      result.replace(at, old.size(), fresh);
  }
  return result;
}

}  // namespace ceras::cpp
