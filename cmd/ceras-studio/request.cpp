#include "request.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "target/library.hpp"
#include "tool/command_line.hpp"

namespace ceras::studio {
namespace {

std::string notAFlag(const std::string& path) { return path.starts_with('-') ? "./" + path : path; }

std::string shellWord(const std::string& word) {
  const auto isPlain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./=,:+@").find(static_cast<char>(c)) != std::string::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), isPlain)) return word;
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
  return text + "'";
}

}  // namespace

Request::Request(const Sources& sources) {
  if (!sources.model) fail("open a model first");
  modelName_ = sources.model->name;
  add("", *sources.model);
  for (const StoredFile& file : sources.operators) add("--ops", file);
}

Request::Request(const Sources& sources, const Json& settings, const PassRegistry& passes)
    : Request(sources) {
  const auto wants = [&](std::string_view key) { return settings.at(key).integer() != 0; };
  addShapesAndImageFlags(settings);
  for (const Json& step : settings.at("steps").array()) addStep(step, sources, passes);
  if (sources.target) add("--target", *sources.target);
  if (sources.target && wants("fit")) add("--fit");
  if (sources.target && wants("fit") && wants("allowApproximate")) add("--allow-approximate");
  if (sources.target) forRun_.insert(forRun_.end(), {"--target", notAFlag(sources.target->name)});
  if (wants("verify")) add("--verify");
  addData(sources, settings);
}

Request Request::forPreview(const Sources& sources, const Json& settings, const std::string& role) {
  Request request(sources);
  if (!sources.data.contains(role)) fail("there are no data for '{}'", role);
  request.addShapesAndImageFlags(settings);
  request.add("--samples", sources.data.at(role));
  return request;
}

void Request::addShapesAndImageFlags(const Json& settings) {
  for (const Json& shape : settings.at("shapes").array()) add("--input-shape=" + shape.text());
  const std::optional<Json> images = settings.find("images");
  for (const char* flag : {"preprocess", "mean", "std", "pixel-range", "resize", "crop-fraction",
                           "interpolation", "image-size", "bgr"}) {
    const std::optional<Json> value = images ? images->find(flag) : std::nullopt;
    if (!value) continue;
    add(forRun_.emplace_back(value->isString() ? fmt::format("--{}={}", flag, value->text())
                                               : fmt::format("--{}", flag)));
  }
}

void Request::addData(const Sources& sources, const Json& settings) {
  const auto addGiven = [&](const std::string& role) {
    if (sources.data.contains(role)) add("--" + role, sources.data.at(role));
    return sources.data.contains(role);
  };
  const std::optional<Json> chosen = settings.find("arithmetic");
  const std::string arithmetic = chosen ? chosen->text() : "";
  const std::optional<Json> recover = settings.find("recover");
  const bool recovers = recover && recover->integer() != 0;
  if (recovers) add("--recover");
  if (!arithmetic.empty()) add("--quantize");
  if (std::ranges::count(quant::presetNames(), arithmetic) > 0) {
    add("--arithmetic=" + arithmetic);
  } else if (!arithmetic.empty() && arithmetic != "target" &&
             !(arithmetic == "file" && addGiven("arithmetic"))) {
    fail("there is no arithmetic '{}'", arithmetic);
  }
  if (recovers || !arithmetic.empty()) addGiven("calibration");
  if (addGiven("samples")) addGiven("labels");
  for (const char* role : {"calibration", "samples"}) {
    if (!arithmetic.empty() && sources.data.contains(role)) vectorInput_ = sources.data.at(role);
  }
}

void Request::add(const std::string& flag) {
  arguments_.push_back(flag);
  shown_.push_back(flag);
}

void Request::add(const std::string& flag, const StoredFile& file) {
  if (!flag.empty()) add(flag);
  arguments_.push_back(notAFlag(file.path));
  shown_.push_back(notAFlag(file.name));
}

void Request::addStep(const Json& step, const Sources& sources, const PassRegistry& passes) {
  const std::string kind = step.at("kind").text();
  const std::string name = step.at("name").text();
  if (kind == "pass" && name == "O") return add("-O");
  if (kind == "pass" && passes.find(name)) return add("--" + name);
  for (const StoredFile& file : sources.rules) {
    if (kind == "rules" && file.name == name) return add("--rules", file);
  }
  for (const target::LibraryItem& entry : target::libraryItems()) {
    if (kind == "library" && entry.name == name) return add("--rules", {name, name});
  }
  fail("there is no step '{}'", name);
}

Job Request::job(const PassRegistry& passes) const {
  std::vector<const char*> words;
  words.reserve(arguments_.size());
  for (const std::string& argument : arguments_) words.push_back(argument.c_str());
  return parseCommandLine(static_cast<int>(words.size()), words.data(), passes).job;
}

bool Request::reads(const StoredFile& file) const {
  return std::find(arguments_.begin(), arguments_.end(), notAFlag(file.path)) != arguments_.end();
}

std::string Request::outputName(const std::string& format) const {
  return withExtension(fileName(modelName_), format == "cpp"       ? ".project"
                                             : format == "vectors" ? ".vectors"
                                                                   : ".opt." + format);
}

std::string Request::command(const std::string& format) const {
  const auto output = [&](const std::string& kind) {
    return shellWord(notAFlag(outputName(kind)));
  };
  std::string text;
  for (const std::string& word : shown_) text += shellWord(word) + " ";
  if (format == "cpp") return text + "--emit-cpp " + output(format);
  if (format == "vectors") {
    text += fmt::format("-o {0} && ceras-run {0} -i {1} ", output("json"),
                        shellWord(notAFlag(vectorInput_.value().name)));
    for (const std::string& word : forRun_) text += shellWord(word) + " ";
    return text + "--vectors " + output(format);
  }
  if (format != "dot" && format != "svg") return text + "-o " + output(format);
  text += "--dot " + output("dot");
  return format == "dot"
             ? text
             : fmt::format("{} && dot -Tsvg {} -o {}", text, output("dot"), output("svg"));
}

}  // namespace ceras::studio
