#include <algorithm>

#include "support/embedded.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "tool/program.hpp"
#include "tool/run/authoring.hpp"

namespace ceras {

EmbeddedFiles operatorTemplate();

namespace {

std::string filledIn(std::string_view file, const std::string& name, const std::string& stem) {
  std::string text = textOf(operatorTemplate(), file);
  for (const auto& [slot, value] : {std::pair("@NAME@", &name), {"@STEM@", &stem}}) {
    for (size_t at = 0; (at = text.find(slot)) != std::string::npos;)
      text.replace(at, std::string_view(slot).size(), *value);
  }
  return text;
}

}  // namespace

void writeNewOperator(const std::string& name) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::all_of(name.begin(), name.end(), fits))
    fail<UsageError>(
        "--new-op takes a name of letters, digits and underscores, such as MyGelu; not '{}'", name);
  const std::string stem = lowered(name);
  for (const char* extension : {".json", ".wgsl"}) {
    if (fileExists(stem + extension)) fail("'{}{}' exists already", stem, extension);
  }
  writeFile(stem + ".wgsl", filledIn("operator.wgsl", name, stem));
  writeFile(stem + ".json", filledIn("operator.json", name, stem));
  answer(
      fmt::format("Wrote {0}.json and {0}.wgsl. Edit the body and the shader, then:\n"
                  "  ceras-run --test-op {0}.json\n"
                  "  ceras-run MODEL --ops {0}.json --device webgpu\n",
                  stem));
}

}  // namespace ceras
