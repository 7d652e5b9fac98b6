#include "explore/explore_main.hpp"

#include <filesystem>

#include "explore/exploration.hpp"
#include "report/html/layout.hpp"
#include "support/folder.hpp"
#include "support/process.hpp"
#include "tool/command_line.hpp"
#include "tool/job_flags.hpp"
#include "tool/progress_line.hpp"

namespace ceras::explore {
namespace {

constexpr const char* kProgram = "ceras-explore";
constexpr const char* kStore = "variants";
constexpr const char* kExamples =
    R"(A KEY is size, activation (keep, hard-swish, relu), prune, arithmetic, target, or a path into
the target such as target.units.0.buffer_bytes. With a target, -O, --fit and --quantize are implied.

Example:
  ceras-explore yolov5n.onnx -o sweep --target board.json --budget-ms 16 --vary size=192,256,320 \
    --preprocess yolo --calibration photos --samples test

Exit codes: 0 done, 1 bad input or failed I/O, 2 bad usage, 4 no variant meets the limits.)";

struct Request {
  Question question;
  std::string folder;
  bool listsCommands = false;
  bool quiet = false;
};

/// Nothing if the command line only asks for help.
std::optional<Request> readRequest(int argc, const char* const* argv, const PassRegistry& passes) {
  Request request;
  Question& question = request.question;
  std::vector<std::string> axes;
  Flags flags(kProgram, "Finds the most accurate model that is fast enough on your circuit.",
              kExamples);
  flags.add_option("MODEL", question.models, "One or more models")->type_name("");
  flags.addValue("-o,--output", request.folder, "DIR", "For the results, which later runs reuse");
  flags.addValue("--vary", axes, "KEY=A,B", "Try each of these; by default what suits the model");
  flags.addValue("--budget-ms", question.budgetMs, "MS",
                 "Choose the most accurate within this time");
  flags.add_flag("--list-commands", request.listsCommands,
                 "Only print the commands that are still to run");
  flags.add_flag("-q,--quiet", request.quiet, "Print no table and no progress");
  JobFlags shared(flags, question.job, passes);
  flags.get_option("--max-drop")->description("Choose the fastest that loses no more");
  if (const std::string text = flags.read(argc, argv, "the folder goes after -o"); !text.empty()) {
    answer(text);
    return std::nullopt;
  }
  shared.completeJob();
  checkThreads(question.job.threads);
  question.maxDrop = std::exchange(question.job.maxDrop, std::nullopt);
  std::erase_if(question.job.settings, [](const Setting& own) { return own.flag == "--max-drop"; });
  std::ranges::transform(axes, std::back_inserter(question.axes), Axis::parse);
  checkQuestion(question);
  if (request.folder.empty()) throw UsageError("-o DIR is needed, for the results");
  return request;
}

/// The folder of one exploration.
class Results {
 public:
  explicit Results(const std::string& path) : path_(path) {
    std::error_code error;
    if (fileExists(path) && !Store::isAt(store()) &&
        !(isFolder(path) && std::filesystem::is_empty(path, error)))
      fail("'{}' is not the folder of an exploration; choose a new or empty one", path);
  }

  std::string pathOf(const std::string& name) const { return path_ / name; }
  std::string store() const { return pathOf(kStore); }

  void write(const Exploration& exploration) const {
    Comparison comparison = exploration.comparison();
    for (Row& row : comparison.rows) {
      if (!row.link.empty()) row.link = fmt::format("{}/{}", kStore, row.link);
    }
    OutputFolder folder(path_, {});
    folder.add("results.csv", comparisonCsv(comparison), OutputFolder::Refuse);
    folder.add("plot.svg", plotSvg(comparison, false), OutputFolder::Refuse);
    folder.add("index.html", comparisonPage(comparison), OutputFolder::Refuse);
    if (comparison.best) {
      folder.add("best.json", InputFile::open(exploration.modelPath(*comparison.best))->text(),
                 OutputFolder::Refuse);
    }
    folder.commit();
    for (const std::string& path : folder.kept())
      fail("'{}' has been edited, and is out of date; move it away", path);
  }

 private:
  std::filesystem::path path_;
};

std::string commandsOf(const Comparison& comparison) {
  std::string text;
  for (const Row& row : comparison.rows) {
    if (row.status != Row::Pending) continue;
    if (row.command.find('\n') != std::string::npos)
      fail("a name with a line break cannot stand in a list of commands");
    text += row.command + "\n";
  }
  return text;
}

/// How to go on with the winner.
std::string nextStep(const Exploration& exploration, const Results& results) {
  std::vector<Setting> settings = exploration.variant(*exploration.comparison().best).settings;
  std::erase_if(settings, [](const Setting& own) {
    return own.flag != "--target" && own.flag != "--set" && own.flag != "--ops";
  });
  settings.push_back({"--emit-cpp", "generated"});
  return shellCommand(wordsOf(results.pathOf("best.json"), settings));
}

int conclude(const Exploration& exploration, const Results& results, bool quiet) {
  const Comparison& comparison = exploration.comparison();
  if (!quiet) answer(comparisonText(comparison));
  if (comparison.best) {
    for (const std::string& warning : comparison.rows[*comparison.best].warnings)
      say(fmt::format("warning: for the winner, {}\n", printable(warning)));
    if (!quiet) {
      answer(fmt::format("Open {}, or go on with\n  {}\n", printable(results.pathOf("index.html")),
                         printable(nextStep(exploration, results))));
    }
    return kDone;
  }
  const std::vector<Row>& rows = comparison.rows;
  if (std::ranges::all_of(rows, [](const Row& row) { return row.status == Row::Failed; }))
    fail("every variant failed; for the first, {}", rows[0].failure);
  return complain(
      kProgram, kTargetMissed,
      fmt::format("no variant is {}, so there is no best.json",
                  comparison.budgetMs || comparison.maxDrop ? "within the limits" : "measured"));
}

int explore(const Request& request, const Registry& registry) {
  html::requireGraphviz();
  const Results results(request.folder);
  std::optional<ProgressLine> line(std::in_place, !request.quiet);
  Exploration exploration(request.question, results.store(), registry,
                          [&](const std::string& activity) { line->show(activity); });
  results.write(exploration);
  if (!request.listsCommands) exploration.run(nullptr, [&] { results.write(exploration); });
  line.reset();
  if (!request.listsCommands) return conclude(exploration, results, request.quiet);
  for (const Row& row : exploration.comparison().rows) {
    if (row.status == Row::Failed || (row.status == Row::Skipped && !request.quiet))
      say(printable(fmt::format("{} {}: {}", row.statusText(), row.name, row.failure)) + "\n");
  }
  answer(commandsOf(exploration.comparison()));
  return kDone;
}

}  // namespace

int exploreMain(int argc, const char* const* argv, const Registry& registry) {
  return runProgram(kProgram, [&] {
    const std::optional<Request> request = readRequest(argc, argv, registry.passes);
    return request ? explore(*request, registry) : kDone;
  });
}

}  // namespace ceras::explore
