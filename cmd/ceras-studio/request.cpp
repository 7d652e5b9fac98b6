#include "request.hpp"

#include <algorithm>

#include "fit/library.hpp"
#include "pipeline/settings.hpp"
#include "support/text.hpp"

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
  job_.input = add("", *sources.model);
  for (const StoredFile& file : sources.operators) job_.operatorFiles.push_back(add("--ops", file));
}

Request::Request(const Sources& sources, const Json& settings, const PassRegistry& passes)
    : Request(sources) {
  const auto wants = [&](std::string_view key) { return settings.at(key).integer() != 0; };
  addShapesAndImageFlags(settings);
  for (const Json& step : settings.at("steps").array()) addStep(step, sources, passes);
  if (sources.target) job_.target = add("--target", *sources.target);
  job_.fit = add("--fit", sources.target && wants("fit"));
  job_.allowApproximate = add("--allow-approximate", job_.fit && wants("allowApproximate"));
  if (sources.target) forRun_.insert(forRun_.end(), {"--target", notAFlag(sources.target->name)});
  job_.verify = add("--verify", wants("verify"));
  addData(sources, settings);
}

Request Request::forPreview(const Sources& sources, const Json& settings, const std::string& role) {
  Request request(sources);
  if (!sources.data.contains(role)) fail("there are no data for '{}'", role);
  request.addShapesAndImageFlags(settings);
  request.job_.samples = request.add("--samples", sources.data.at(role));
  return request;
}

void Request::addShapesAndImageFlags(const Json& settings) {
  for (const Json& shape : settings.at("shapes").array()) {
    add("--input-shape=" + shape.text());
    job_.inputShapes.push_back(parseInputShape(shape.text()));
  }
  const std::optional<Json> given = settings.find("images");
  if (!given) return;
  ImageSettings images;
  for (const ImageSettings::Word& word : ImageSettings::words()) {
    if (!given->find(word.name)) continue;
    images.*word.member = given->at(word.name).text();
    add(forRun_.emplace_back(fmt::format("--{}={}", word.name, images.*word.member)));
  }
  images.bgr = given->find("bgr") && add(forRun_.emplace_back("--bgr"));
  job_.preprocessing = images.read();
}

void Request::addData(const Sources& sources, const Json& settings) {
  const auto addGiven = [&](const std::string& role) {
    return sources.data.contains(role) ? add("--" + role, sources.data.at(role)) : "";
  };
  const std::optional<Json> chosen = settings.find("arithmetic");
  const std::string arithmetic = chosen ? chosen->text() : "";
  const std::optional<Json> recover = settings.find("recover");
  job_.recover = add("--recover", recover && recover->integer() != 0);
  job_.quantize = add("--quantize", !arithmetic.empty());
  if (arithmetic == "file") job_.arithmetic = addGiven("arithmetic");
  if (std::ranges::count(quant::presetNames(), arithmetic) > 0) {
    add("--arithmetic=" + arithmetic);
    job_.arithmetic = arithmetic;
  }
  if (job_.quantize && job_.arithmetic.empty() && arithmetic != "target")
    fail("there is no arithmetic '{}'", arithmetic);
  if (job_.learns()) job_.calibration = addGiven("calibration");
  job_.samples = addGiven("samples");
  if (!job_.samples.empty()) job_.labels = addGiven("labels");
  for (const char* role : {"calibration", "samples"}) {
    if (job_.quantize && sources.data.contains(role)) vectorInput_ = sources.data.at(role);
  }
}

bool Request::add(const std::string& flag, bool given) {
  if (given) shown_.push_back(flag);
  return given;
}

std::string Request::add(const std::string& flag, const StoredFile& file) {
  add(flag, !flag.empty());
  add(notAFlag(file.name));
  return *paths_.insert(file.path).first;
}

void Request::addStep(const Json& step, const Sources& sources, const PassRegistry& passes) {
  const std::string kind = step.at("kind").text();
  const std::string name = step.at("name").text();
  std::vector<Step>& steps = job_.steps;
  if (kind == "pass" && name == "O") {
    add("-O");
    return steps.push_back({Step::ExactPasses});
  }
  if (kind == "pass" && passes.find(name)) {
    add("--" + name);
    return steps.push_back({Step::Pass, name});
  }
  for (const StoredFile& file : sources.rules) {
    if (kind == "rules" && file.name == name)
      return steps.push_back({Step::Rules, add("--rules", file)});
  }
  for (const fit::LibraryItem& entry : fit::libraryItems()) {
    if (kind == "library" && entry.name == name)
      return steps.push_back({Step::Rules, add("--rules", {name, name})});
  }
  fail("there is no step '{}'", name);
}

bool Request::reads(const StoredFile& file) const { return paths_.contains(file.path); }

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
