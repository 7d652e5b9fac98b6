#include "request.hpp"

#include <algorithm>

#include "fit/library.hpp"
#include "pipeline/settings.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "tool/command_line.hpp"

namespace ceras::studio {
namespace {

Setting fileFlag(const std::string& flag, const StoredFile& file) {
  return {flag, file.path, true};
}

bool isOfImages(const Setting& setting) {
  return setting.flag == "--bgr" ||
         std::ranges::any_of(ImageSettings::words(), [&](const auto& word) {
           return setting.flag == std::string("--") + word.name;
         });
}

/// Those of the `names` that the page has under `key`. A value that is no text stands for a switch.
void addGiven(const Json& settings, std::string_view key, const std::vector<std::string>& names,
              std::vector<Setting>& flags) {
  const std::optional<Json> given = settings.find(key);
  for (const std::string& name : names) {
    if (const std::optional<Json> value = given ? given->find(name) : std::nullopt)
      flags.push_back(
          {"--" + name, value->isString() ? std::optional(value->text()) : std::nullopt});
  }
}

Setting stepOf(const Json& step, const Sources& sources, const PassRegistry& passes) {
  const std::string kind = step.at("kind").text();
  const std::string name = step.at("name").text();
  if (kind == "pass" && name == "O") return {"-O"};
  if (kind == "pass" && passes.find(name)) return {"--" + name};
  for (const StoredFile& file : sources.rules) {
    if (kind == "rules" && file.name == name) return fileFlag("--rules", file);
  }
  for (const fit::LibraryItem& entry : fit::libraryItems()) {
    if (kind == "library" && entry.name == name) return {"--rules", name};
  }
  fail("there is no step '{}'", name);
}

}  // namespace

std::vector<StoredFile> Sources::all() const {
  std::vector<StoredFile> files = operators;
  files.insert(files.end(), rules.begin(), rules.end());
  for (const auto& entry : data) files.push_back(entry.second);
  for (const std::optional<StoredFile>& file : {model, target}) {
    if (file) files.push_back(*file);
  }
  return files;
}

Request::Request(const Sources& sources, const Json& settings, const PassRegistry& passes)
    : Request(sources, flagsOf(sources, settings, passes), passes) {}

Request::Request(Sources sources, const std::vector<Setting>& flags, const PassRegistry& passes)
    : sources_(std::move(sources)) {
  if (!sources_.model) fail("open a model first");
  job_ = jobOf(wordsOf(sources_.model->path, flags), passes);
}

std::vector<Setting> Request::readingFlags(const Sources& sources, const Json& settings) {
  std::vector<Setting> flags;
  flags.reserve(sources.operators.size());
  for (const StoredFile& file : sources.operators) flags.push_back(fileFlag("--ops", file));
  if (const std::optional<Json> shapes = settings.find("shapes")) {
    for (const Json& shape : shapes->array()) flags.push_back({"--input-shape", shape.text()});
  }
  std::vector<std::string> ofImages{"bgr"};
  for (const ImageSettings::Word& word : ImageSettings::words()) ofImages.emplace_back(word.name);
  addGiven(settings, "images", ofImages, flags);
  addGiven(settings, "model", {"inputs", "outputs"}, flags);
  return flags;
}

std::vector<Setting> Request::flagsOf(const Sources& sources, const Json& settings,
                                      const PassRegistry& passes, bool allData) {
  std::vector<Setting> flags = readingFlags(sources, settings);
  const auto addIf = [&](const char* flag, const char* key, bool applies = true) {
    const std::optional<Json> wish = settings.find(key);
    if (applies && wish && wish->integer() != 0) flags.push_back({flag});
  };
  const auto addData = [&](const std::string& role) {
    if (sources.data.contains(role)) flags.push_back(fileFlag("--" + role, sources.data.at(role)));
  };
  const auto has = [&](const char* flag) {
    return std::ranges::count(flags, flag, &Setting::flag) > 0;
  };
  for (const Json& step : settings.at("steps").array())
    flags.push_back(stepOf(step, sources, passes));
  addGiven(settings, "model",
           {"prune", "pixel-input", "camera", "camera-format", "boxes", "confidence", "iou",
            "max-boxes"},
           flags);
  if (sources.target) flags.push_back(fileFlag("--target", *sources.target));
  addIf("--fit", "fit", sources.target.has_value());
  addIf("--allow-approximate", "allowApproximate", has("--fit"));
  addIf("--verify", "verify");
  addIf("--recover", "recover");
  const std::string arithmetic =
      settings.find("arithmetic") ? settings.at("arithmetic").text() : "";
  if (!arithmetic.empty()) flags.push_back({"--quantize"});
  if (arithmetic == "file") addData("arithmetic");
  if (std::ranges::count(quant::presetNames(), arithmetic) > 0)
    flags.push_back({"--arithmetic", arithmetic});
  if (has("--quantize") && !has("--arithmetic") && arithmetic != "target")
    fail("there is no arithmetic '{}'", arithmetic);
  if (allData || has("--quantize") || has("--recover") || has("--prune")) addData("calibration");
  addData("samples");
  if (has("--samples")) addData("labels");
  return flags;
}

bool Request::isOutdatedBy(const Sources& now) const {
  const std::vector<StoredFile> files = now.all();
  return std::ranges::any_of(job_.settings, [&](const Setting& setting) {
    return setting.isPath && std::ranges::none_of(files, [&](const StoredFile& file) {
             return notAFlag(file.path) == setting.value;
           });
  });
}

std::optional<StoredFile> Request::vectorInput() const {
  for (const char* role : {"samples", "calibration"}) {
    if (job_.quantize && sources_.data.contains(role)) return sources_.data.at(role);
  }
  return std::nullopt;
}

std::vector<Setting> Request::shownSettings() const {
  std::vector<Setting> settings = job_.settings;
  for (const StoredFile& file : sources_.all()) {
    for (Setting& setting : settings) {
      if (setting.isPath && setting.value == notAFlag(file.path)) setting.value = file.name;
    }
  }
  return settings;
}

std::string Request::title() const {
  std::vector<Setting> settings = shownSettings();
  std::erase_if(settings, [](const Setting& own) {
    return isOfImages(own) || own.flag == "--verify" || (own.isPath && own.flag != "--rules");
  });
  std::vector<std::string> words = wordsOf(fileName(sources_.model->name), settings);
  words.erase(words.begin());
  return join(words, " ");
}

std::string Request::outputName(const std::string& format) const {
  return withExtension(fileName(sources_.model->name), format == "cpp"       ? ".project"
                                                       : format == "vectors" ? ".vectors"
                                                                             : ".opt." + format);
}

std::string Request::command(const std::string& format) const {
  const auto output = [&](const std::string& kind) { return notAFlag(outputName(kind)); };
  std::vector<Setting> settings = shownSettings();
  const auto writing = [&](const char* flag, const std::string& kind) {
    return shellCommand(wordsOf(sources_.model->name, settings)) + " " +
           shellCommand({flag, output(kind)});
  };
  if (format == "cpp") return writing("--emit-cpp", format);
  if (format == "dot") return writing("--dot", format);
  if (format == "svg")
    return writing("--dot", "dot") + " && " +
           shellCommand({"dot", "-Tsvg", output("dot"), "-o", output("svg")});
  if (format != "vectors") return writing("-o", format);
  const std::string first = writing("-o", "json");
  std::erase_if(settings, [](const Setting& own) {
    return !isOfImages(own) && own.flag != "--target" && own.flag != "--set";
  });
  settings.insert(settings.end(),
                  {{"-i", vectorInput().value().name, true}, {"--vectors", output(format)}});
  std::vector<std::string> words = wordsOf(output("json"), settings);
  words[0] = "ceras-run";
  return first + " && " + shellCommand(words);
}

}  // namespace ceras::studio
