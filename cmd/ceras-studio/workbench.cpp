#include "workbench.hpp"

#include <algorithm>

#include "explore/exploration.hpp"
#include "exports.hpp"
#include "pipeline/open_job.hpp"
#include "report/html/page.hpp"
#include "rules/draft.hpp"
#include "rules/operators.hpp"
#include "rules/rule.hpp"
#include "sorting.hpp"
#include "support/saved_text.hpp"
#include "support/text.hpp"

namespace ceras::studio {
namespace {

struct Cancelled {};

JsonTree spellStep(std::string_view kind, std::string_view name, std::string_view label,
                   std::string_view summary) {
  return {{"kind", kind}, {"name", name}, {"label", label}, {"summary", summary}};
}

bool sameFiles(const std::vector<StoredFile>& a, const std::vector<StoredFile>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const StoredFile& x, const StoredFile& y) { return x.path == y.path; });
}

std::string pathOf(const std::optional<StoredFile>& file) { return file ? file->path : ""; }

}  // namespace

Workbench::Workbench(const Registry& registry, Sources sources)
    : registry_(registry), root_(std::filesystem::temp_directory_path()) {
  InputFile::useSnapshots(root_.path());
  adopt(std::move(sources));
}

JsonTree Workbench::catalogue() const {
  JsonTree passes = JsonTree::array({spellStep("pass", "O", "All exact passes (-O)",
                                               "Repeats them until none changes anything")});
  for (const Pass& pass : registry_.passes.all()) {
    passes.push_back(spellStep(
        "pass", pass.name, pass.name + (pass.approximate() ? " (approximate)" : ""), pass.summary));
  }
  const auto spellEntry = [](const fit::LibraryItem& entry) {
    return spellStep("library", entry.name, entry.name, entry.doc);
  };
  JsonTree targets;
  for (const std::string& name : target::targetNames()) targets[name] = target::targetText(name);
  return {{"passes", passes},
          {"library", jsonList(fit::libraryItems(), spellEntry)},
          {"arithmetics", quant::presetNames()},
          {"targets", targets},
          {"uploadLimit", kUploadLimit}};
}

JsonTree Workbench::perform(const std::string& action, const std::string& body) {
  if (action == "cancel") cancel();
  if (action == "cancel" || action == "progress") {
    const std::lock_guard lock(activityMutex_);
    return {{"activity", printable(activity_)}};
  }
  const Json json = Json::parse(body);
  const std::lock_guard lock(mutex_);
  if (action == "state") return state();
  if (action == "open") return open(json);
  if (action == "data") return takeData(json);
  if (action == "preview") return preview(json);
  if (action == "run") return stoppable([&](const Progress& progress) { run(json, progress); });
  if (action == "explore")
    return stoppable([&](const Progress& progress) { explore(json, progress); });
  if (action == "select") return select(json.at("run").integer());
  if (action == "target") return editTarget(json);
  if (action == "clear") {
    runs_.clear();
    shown_.reset();
    variants_.reset();
    return state();
  }
  if (action == "check") return check(json);
  if (action == "rules") return keepRules(json);
  if (action == "export") return exportAs(json.at("format").text(), json.at("run").integer());
  if (action == "remove") {
    const std::string name = json.at("name").text();
    Sources sources = sources_;
    if (sources.target && sources.target->name == name) sources.target.reset();
    std::erase_if(sources.operators, [&](const StoredFile& file) { return file.name == name; });
    adopt(std::move(sources));
    return state();
  }
  if (action != "draft") fail("there is no action '{}'", action);
  std::vector<std::string> layers;
  for (const Json& layer : json.at("layers").array()) layers.push_back(layer.text());
  const rules::Draft draft = rules::draftRule(modelOn(json), layers);
  return {{"name", draft.name}, {"text", draft.text}};
}

void Workbench::receive(const std::string& folder, const std::string& name, uint64_t size,
                        const std::function<void(OutputFile&)>& fill) {
  const std::lock_guard lock(mutex_);
  if (!uploads_) std::tie(uploads_, uploadedBytes_) = std::pair(newFolder(), 0);
  uploadedBytes_ += size;
  if (uploadedBytes_ > kUploadLimit) {
    uploads_.reset();
    fail("uploads are limited to {} GiB at a time", kUploadLimit >> 30U);
  }
  const std::string plain = uploads_->pathOf(name);
  OutputFile file(folder.empty() ? plain : uploads_->pathBelow(folder + "/" + name));
  fill(file);
  file.commit();
}

StoredFile Workbench::exported(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = exports_.find(id);
  if (found == exports_.end()) fail("this download has expired");
  return found->second;
}

std::string Workbench::tidied(std::string text) const {
  const std::string root = root_.path().string() + "/";
  for (size_t at = 0; (at = text.find(root, at)) != std::string::npos;)
    text.erase(at, std::max(text.find('/', at + root.size()) + 1, at + root.size()) - at);
  return text;
}

std::shared_ptr<const ScratchFolder> Workbench::newFolder() const {
  return std::make_shared<const ScratchFolder>(root_.path());
}

void Workbench::adopt(Sources sources) {
  const bool sameModel = pathOf(sources.model) == pathOf(sources_.model) &&
                         sameFiles(sources.operators, sources_.operators);
  std::optional<Opened> fresh;
  Model none{.opsets = {{"", kLastOpset}}, .ops = &registry_.ops};
  if (sources.model && !sameModel) {
    const Request request(sources, Request::readingFlags(sources, Json::parse("{}")),
                          registry_.passes);
    Optimized read = optimize(request.job(), registry_, Drawing::Inspected, [](auto&) {});
    JsonTree view = viewOf(read, nullptr);
    fresh = Opened{std::move(read.model), std::move(view)};
  } else if (!sources.model) {
    for (const StoredFile& file : sources.operators)
      rules::loadOperators(file.path, registry_.ops, none.operators);
  }
  // A rule may name what another makes, so only its syntax can be judged here.
  for (const StoredFile& file : sources.rules) {
    const auto contents = InputFile::open(file.path);
    withContext([&] { return file.name; }, [&] { Json::parse(contents->text()).at("rules"); });
  }
  std::vector<std::string> warnings;
  if (sources.target)
    target::loadTarget(sources.target->path,
                       fresh     ? fresh->model
                       : opened_ ? opened_->model
                                 : none,
                       warnings);
  if (fresh || pathOf(sources.target) != pathOf(sources_.target)) shown_.reset();
  // The run's command names its data and its rule files, which must still be what they were.
  if (shown_ && runs_.at(*shown_).request.isOutdatedBy(sources)) offersFiles_ = false;
  if (sources.target && pathOf(sources.target) != pathOf(sources_.target))
    targetText_ = utf8Of(target::targetText(sources.target->path));
  if (fresh) opened_ = std::move(fresh);
  sources_ = std::move(sources);
}

JsonTree Workbench::viewOf(const Optimized& done, const Diagram* after) const {
  JsonTree view = html::viewJson(done.before, after, done.outcome);
  view["report"] = Json::parse(tidied(jsonLine(view["report"]))).tree();
  return view;
}

JsonTree Workbench::state() const {
  const auto spellRules = [](const StoredFile& file) -> JsonTree {
    return {{"name", file.name},
            {"text", fileExists(file.path) ? utf8Of(InputFile::open(file.path)->text()) : ""}};
  };
  JsonTree state{{"rules", jsonList(sources_.rules, spellRules)},
                 {"data", JsonTree::object()},
                 {"operators", jsonList(sources_.operators, std::mem_fn(&StoredFile::name))}};
  for (const auto& [role, file] : sources_.data) state["data"][role] = printable(file.name);
  if (sources_.target) {
    state["target"] = sources_.target->name;
    state["targetText"] = targetText_;
  }
  state["runs"] = tidied(runs_.html());
  if (!opened_) return state;
  state["source"] = std::to_string(std::hash<std::string>()(sources_.model->path));
  if (const auto& inputs = opened_->model.graph.inputs(); !inputs.empty())
    state["input"] = printable(inputs[0]->type().str());
  const Run* run = shown_ ? &runs_.at(*shown_) : nullptr;
  if (run) state.update({{"run", *shown_}, {"request", run->settings}});
  if (run && offersFiles_) {
    state["outdated"] = run->request.isOutdatedBy(sources_);
    for (const std::string& format : formatsOf(run->request, run->optimized))
      state["commands"][format] = run->request.command(format);
  }
  addKey(state, "view", run ? run->view : opened_->view);
  return state;
}

JsonTree Workbench::open(const Json& body) {
  const std::shared_ptr<const ScratchFolder> folder = std::move(uploads_);
  if (!folder) fail("no file has been uploaded");
  std::vector<StoredFile> files;
  for (const Json& name : body.at("files").array())
    files.push_back({folder->pathOf(name.text()), name.text(), folder});
  Sources sources = sources_;
  addSorted(sources, files);
  adopt(std::move(sources));
  return state();
}

/// Without a name, it removes the data of that role.
JsonTree Workbench::takeData(const Json& body) {
  const std::shared_ptr<const ScratchFolder> folder = std::move(uploads_);
  const std::string role = body.at("role").text();
  if (role != "calibration" && role != "samples" && role != "labels" && role != "arithmetic")
    fail("there is no role '{}'", role);
  Sources sources = sources_;
  sources.data.erase(role);
  if (role == "samples") sources.data.erase("labels");
  if (const std::optional<Json> name = body.find("name")) {
    if (!folder) fail("no file has been uploaded");
    const StoredFile file =
        sources.data[role] = {folder->pathOf(name->text()), name->text(), folder};
    if (role == "arithmetic") quant::Arithmetic::load(file.path);
  }
  adopt(std::move(sources));
  return state();
}

JsonTree Workbench::preview(const Json& body) const {
  constexpr size_t kShown = 6;
  const std::string role = body.at("role").text();
  if (!sources_.data.contains(role)) fail("there are no data for '{}'", role);
  const Job job = Request(sources_, Request::readingFlags(sources_, body), registry_.passes).job();
  std::optional<Model> original;
  const Model model = job.inputShapes.empty() && job.cutInputs.empty()
                          ? opened_.value().model.clone()
                          : readModel(job, registry_, original);
  const data::Dataset set(model, {sources_.data.at(role).path}, {job.preprocessing});
  const size_t count = std::min(set.samples(), kShown);
  std::vector<data::Thumbnail> pictures;
  for (size_t i = 0; i < count; ++i) {
    if (const auto picture = data::thumbnailOf(model.graph, set, i * set.samples() / count))
      pictures.push_back(*picture);
  }
  const auto spell = [&](const std::string& text) { return printable(tidied(text)); };
  return {{"samples", set.samples()},
          {"labelled", !set.labels().classes.empty()},
          {"notes", jsonList(set.notes(), spell)},
          {"warnings", jsonList(set.warnings(), spell)},
          {"pictures", html::picturesJson(pictures)}};
}

JsonTree Workbench::stoppable(const std::function<void(const Progress&)>& work) {
  const auto progress = [&](const std::string& activity) {
    if (cancelled_) throw Cancelled();
    const std::lock_guard lock(activityMutex_);
    activity_ = activity;
  };
  cancelled_ = false;
  try {
    progress("reading the model");
    work(progress);
  } catch (const Cancelled&) {
    return {{"cancelled", true}, {"runs", tidied(runs_.html())}};
  }
  return state();
}

void Workbench::keep(Request request, const Json& settings, Optimized done,
                     const std::string& title) {
  JsonTree view = viewOf(done, &done.after);
  shown_ =
      runs_.add({std::move(request), settings.tree(), std::move(done), std::move(view)}, title);
  offersFiles_ = true;
}

void Workbench::run(const Json& body, const Progress& progress) {
  const Request request(sources_, body, registry_.passes);
  Job job = request.job();
  job.pictures = true;  // They go only to the user's own browser.
  Optimized done = optimize(job, registry_, Drawing::Inspected, progress);
  progress("drawing the result");
  keep(request, body, std::move(done), request.title());
}

void Workbench::explore(const Json& body, const Progress& progress) {
  const PassRegistry& passes = registry_.passes;
  explore::Question question;
  question.job = Request(sources_, Request::flagsOf(sources_, body, passes, true), passes).job();
  question.models = {std::exchange(question.job.input, "")};
  for (const Json& text : body.at("vary").array()) {
    const explore::Axis& axis = question.axes.emplace_back(explore::Axis::parse(text.text()));
    const auto isPreset = [](const std::string& name) {
      return std::ranges::count(quant::presetNames(), name) > 0;
    };
    if (axis.key == "target" ||
        (axis.key == "arithmetic" && !std::ranges::all_of(axis.values, isPreset)))
      fail("the page cannot name a file; vary the presets, or keys of the open target");
  }
  if (body.find("budgetMs")) question.budgetMs = body.at("budgetMs").real();
  if (body.find("maxDrop")) question.maxDrop = body.at("maxDrop").real();
  explore::checkQuestion(question);
  if (!variants_) variants_ = newFolder();
  explore::Exploration exploration(question, variants_->path(), registry_, progress);
  const auto onChange = [&] { runs_.noteExploration(exploration.comparison()); };
  onChange();
  exploration.run(
      [&](size_t row, Optimized& done) {
        const explore::Variant& variant = exploration.variant(row);
        keep(Request(sources_, variant.settings, passes), body, std::move(done), variant.name);
      },
      onChange);
}

/// The run's model is opened with it. All other files stay, since they may not be saved.
JsonTree Workbench::select(int64_t number) {
  Sources sources = sources_;
  sources.model = runs_.at(number).request.sources().model;
  sources.operators = runs_.at(number).request.sources().operators;
  adopt(std::move(sources));
  shown_ = number;
  offersFiles_ = true;
  return state();
}

/// Without a name, it only checks the text.
JsonTree Workbench::editTarget(const Json& body) {
  const std::optional<Json> name = body.find("name");
  const auto folder = newFolder();
  const std::string own = name ? name->text() : "target";
  const StoredFile file{folder->pathOf(fileName(own)), own, folder};
  writeFile(file.path, body.at("text").text());
  if (name) {
    Sources sources = sources_;
    sources.target = file;
    adopt(std::move(sources));
    return state();
  }
  std::vector<std::string> warnings;
  const Model none{.opsets = {{"", kLastOpset}}, .ops = &registry_.ops};
  const target::Target target =
      target::loadTarget(file.path, opened_ ? opened_->model : none, warnings);
  return {{"units", target.units.size()}, {"timed", target.isTimed()}, {"warnings", warnings}};
}

const Model& Workbench::modelOn(const Json& body) const {
  if (!opened_) fail("open a model first");
  return body.at("side").text() == "after" && shown_ ? runs_.at(*shown_).optimized.model
                                                     : opened_->model;
}

JsonTree Workbench::check(const Json& body) const {
  constexpr std::string_view kName = "the rule file";
  const auto spellTrial = [](const rules::Trial& trial) {
    JsonTree object{{"name", trial.rule}, {"matches", trial.matches}};
    addIfAny(object, {{"problem", printable(trial.problem)}});
    return object;
  };
  try {
    const auto trials = rules::tryRules(modelOn(body), body.at("text").text(), std::string(kName));
    return {{"rules", jsonList(trials, spellTrial)}};
  } catch (const Error& error) {
    std::string_view message = error.what();
    if (message.starts_with(kName)) message.remove_prefix(kName.size() + 2);
    return {{"error", printable(message, true)}};
  }
}

JsonTree Workbench::keepRules(const Json& body) {
  const std::string name = body.at("name").text();
  const std::string text = body.at("text").text();
  for (const StoredFile& known : sources_.rules) {
    if (known.name == name && InputFile::open(known.path)->text() == text) return state();
  }
  const auto folder = newFolder();
  const StoredFile file{folder->pathOf(fileName(name)), name, folder};
  writeFile(file.path, text);
  Sources sources = sources_;
  addOrReplace(sources.rules, file);
  adopt(std::move(sources));
  return state();
}

JsonTree Workbench::exportAs(const std::string& format, int64_t run) {
  constexpr size_t kMostKept = 8;
  const Run& result = runs_.at(run);
  const auto folder = newFolder();
  const std::vector<std::string> paths =
      writeExport(format, result.request, result.optimized, *folder);
  JsonTree files;
  for (const std::string& written : paths) {
    const std::string id = std::to_string(exportCount_);
    exports_[id] = {written, fileName(written), folder};
    exports_.erase(std::to_string(exportCount_++ - kMostKept));
    files.push_back({{"name", fileName(written)}, {"id", exportCount_ - 1}});
  }
  return {{"files", files}};
}

}  // namespace ceras::studio
