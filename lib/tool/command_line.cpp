#include "tool/command_line.hpp"

#include "fit/library.hpp"
#include "tool/job_flags.hpp"

namespace ceras {
namespace {

constexpr const char* kFooter = R"(Examples:
  ceras-opt --fuse-bn --repvgg in.json -o out.json
  ceras-opt -O --quantize --calibration photos model.onnx -o model.json
  ceras-opt -O --hard-swish --recover --calibration photos --samples test m.onnx -o m.json

Exit codes: 0 done, 1 bad input or failed I/O, 2 bad usage,
            3 a check found a difference or could not be made,
            4 --require-target is not met.)";

class CommandLine {
 public:
  explicit CommandLine(const PassRegistry& passes) : passes_(passes) {
    addFiles();
    jobFlags_.emplace(app_, invocation_.job, passes);
    addFormats();
    addChecks();
  }

  Invocation parse(int argc, const char* const* argv) {
    if (std::string text = app_.read(argc, argv, "the output goes after -o"); !text.empty())
      return {std::move(text)};
    if (listPasses_) return {passList()};
    if (listRules_) return {ruleList()};
    completeJob();
    return std::move(invocation_);
  }

 private:
  void addFiles() {
    Job& job = invocation_.job;
    app_.addFile("MODEL", job.input, "An ONNX, Keras, TFLite or Ceras JSON model")->type_name("");
    app_.addFile("-o,--output", job.output, "Write the model; .json or .onnx picks the format");
    app_.add_option("--weights", weights_,
                    "inline or external; by default the model's size decides")
        ->type_name("WHERE");
    app_.addValue("--emit-cpp", job.cppFolder, "DIR", "Write the model as C++, with a self-test");
    app_.add_flag("--embed-weights", job.embedWeights, "Put the weights into that C++");
    app_.addValue("--name", job.cppName, "NAME", "Its namespace, files and CMake target");
    app_.addValue("--store", job.store, "DIR", "Keep the result and its report for ceras-explore");
    app_.add_flag("--list-passes", listPasses_, "List the passes");
    app_.add_flag("-q,--quiet", invocation_.quiet, "Print no summary and no progress");
  }

  void addFormats() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Fitting a circuit");
    app_.add_flag("--list-rules", listRules_, "List the rule library");
    app_.add_flag("--keep-functions", job.save.keepFunctions,
                  "Write custom operators as ONNX functions, not inline");
    app_.add_flag("--no-cpu-copy", job.noCpuCopy,
                  "Emit the circuit's layers and weights only for its drivers");
    app_.option_defaults()->group("Quantization");
    app_.add_flag("--qonnx", job.save.qonnx,
                  "Write ONNX with QONNX's Quant layers, for FINN and hls4ml");
  }

  static std::string ruleList() {
    std::string text;
    for (const auto& [name, doc] : fit::libraryItems())
      text += fmt::format("{:<23}{}\n", name, doc);
    return text;
  }

  void addChecks() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Checks and diagnostics");
    app_.add_flag("--explain", invocation_.explain,
                  "Say where error comes from, and why each candidate was left alone");
    app_.addFile("--report", job.report, "Write all figures as JSON");
    app_.addFile("--trace", job.trace, "Write the target's schedule in Chrome's trace format");
    app_.addFile("--html", job.html, "Write before and after as one web page");
    app_.add_flag("--html-pictures", job.pictures,
                  "Put samples whose answer changed into that page")
        ->needs("--html");
    app_.addFile("--dot", job.dot, "Draw the result for Graphviz; by default beside the output");
    app_.addFile("--dot-before", job.dotBefore, "Draw the source model");
    app_.add_flag("--no-dot", noDot_, "Do not draw the result");
  }

  std::string passList() const {
    std::string text;
    for (const auto& [name, help] : passFlags(passes_))
      text += fmt::format("--{:<14}{}\n", name, help);
    return text;
  }

  void completeJob() {
    Job& job = invocation_.job;
    for (const char* flag : {"--output", "--emit-cpp", "--store"}) app_.expectPath(flag);
    if (noDot_ && !job.dot.empty()) throw UsageError("--dot and --no-dot contradict each other");
    job.dotIsNamed = !job.dot.empty();
    if (!noDot_ && job.dot.empty() && !job.output.empty())
      job.dot = withExtension(job.output, ".dot");
    if (!weights_.empty() && weights_ != "inline" && weights_ != "external")
      fail<UsageError>("--weights takes inline or external, not '{}'{}", weights_,
                       suggestion(weights_, {"inline", "external"}));
    if (!weights_.empty())
      job.save.weights = weights_ == "inline" ? WeightStorage::Inline : WeightStorage::External;
    jobFlags_->completeJob();
  }

  const PassRegistry& passes_;
  Flags app_{"ceras-opt", "Optimizes the structure of a neural network for edge devices.", kFooter};
  Invocation invocation_;
  std::optional<JobFlags> jobFlags_;
  std::string weights_;
  bool listPasses_ = false;
  bool listRules_ = false;
  bool noDot_ = false;
};

}  // namespace

Invocation parseCommandLine(int argc, const char* const* argv, const PassRegistry& passes) {
  return CommandLine(passes).parse(argc, argv);
}

Job jobOf(const std::vector<std::string>& words, const PassRegistry& passes) {
  std::vector<const char*> arguments(words.size());
  std::ranges::transform(words, arguments.begin(), &std::string::c_str);
  return parseCommandLine(static_cast<int>(words.size()), arguments.data(), passes).job;
}

std::vector<std::string> wordsOf(const std::string& model, const std::vector<Setting>& settings) {
  std::vector<std::string> words{"ceras-opt", notAFlag(model)};
  for (const auto& [flag, value, isPath] : settings) {
    words.push_back(flag);
    if (value && !isPath && value->starts_with('-'))
      words.back() += "=" + *value;
    else if (value)
      words.push_back(notAFlag(*value));
  }
  return words;
}

std::string notAFlag(const std::string& path) { return path.starts_with('-') ? "./" + path : path; }

}  // namespace ceras
