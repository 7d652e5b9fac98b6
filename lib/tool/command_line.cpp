#include "tool/command_line.hpp"

#include <charconv>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "rules/rule.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr const char* kPassGroup = "Passes, run in the order given";
constexpr const char* kFooter = R"(Examples:
  ceras-opt --fuse-bn --repvgg in.json -o out.json
  ceras-opt -O --hard-swish yolov5n.onnx -o yolov5n.json --verify

Exit codes: 0 done, 1 bad input or failed I/O, 2 bad usage,
            3 a check found a difference or could not be made,
            4 --require-target is not met.)";

InputShape parseInputShape(const std::string& argument) {
  const size_t equals = argument.rfind('=');
  InputShape shape{equals == std::string::npos ? "" : argument.substr(0, equals)};
  const char* end = argument.data() + argument.size();
  for (const char* at = argument.data() + (equals + 1);; ++at) {
    int64_t dim = 0;
    at = std::from_chars(at, end, dim).ptr;
    if (dim < 1 || (at != end && *at != 'x' && *at != ','))
      fail<UsageError>("--input-shape takes NAME=1x3x224x224, not '{}'", argument);
    shape.dims.push_back(dim);
    if (at == end) return shape;
  }
}

std::string describePass(const Pass& pass) {
  return pass.summary + (pass.approximate() ? " (approximate, not in -O)" : "");
}

class CommandLine {
 public:
  explicit CommandLine(const PassRegistry& passes) : passes_(passes) {
    app_.get_formatter()->column_width(28);
    app_.footer(kFooter);
    app_.allow_extras();
    app_.set_help_flag("-h,--help", "Print this help");
    addFiles();
    addPasses();
    addCircuit();
    addChecks();
  }

  Invocation parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return {app_.help()};
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    refuseExtras();
    if (version_) return {"ceras-opt " CERAS_VERSION "\n"};
    if (listPasses_) return {passList()};
    if (listRules_) return {ruleList()};
    completeJob();
    return std::move(invocation_);
  }

 private:
  CLI::Option* addFile(const std::string& name, std::string& path, const std::string& help) {
    return app_.add_option(name, path, help)->type_name("FILE");
  }

  void addFiles() {
    Job& job = invocation_.job;
    addFile("MODEL", job.input, "An ONNX or Ceras JSON model")->type_name("");
    addFile("-o,--output", job.output, "Write the model; .json or .onnx picks the format");
    app_.add_option("--weights", weights_,
                    "inline or external; by default the model's size decides")
        ->type_name("WHERE");
    app_.add_option("--input-shape", shapes_, "Fix a dynamic input, as in images=1x3x224x224")
        ->type_name("SHAPE")
        ->allow_extra_args(false);
    app_.add_flag("--list-passes", listPasses_, "List the passes");
    app_.add_flag("--version", version_, "Print the version");
    app_.add_flag("-q,--quiet", invocation_.quiet, "Print no summary and no progress");
  }

  void addPasses() {
    const auto add = [&](const std::string& flag, const std::string& help, Stage stage) {
      stages_[app_.add_flag(flag, help)->disable_flag_override()->group(kPassGroup)] =
          std::move(stage);
    };
    add("-O", "Every exact pass, to a fixed point", exactPasses(passes_));
    for (const Pass& pass : passes_.all()) add("--" + pass.name, describePass(pass), {&pass});
  }

  void addCircuit() {
    Job& job = invocation_.job;
    rulesOption_ =
        app_.add_option("--rules", ruleFiles_, "Apply a rule file, or a library rule by name")
            ->type_name("FILE")
            ->allow_extra_args(false)
            ->group(kPassGroup);
    app_.option_defaults()->group("Fitting a circuit");
    app_.add_flag("--list-rules", listRules_, "List the rule library");
    app_.add_option("--ops", job.operatorFiles, "Load operator definitions")
        ->type_name("FILE")
        ->allow_extra_args(false);
    app_.add_flag("--keep-functions", job.save.keepFunctions,
                  "Write custom operators as ONNX functions, not inline");
    CLI::Option* target =
        addFile("--target", job.target, "Place each layer on this circuit or on the CPU");
    app_.add_flag("--require-target", job.requireTarget, "Fail if a layer is left on the CPU")
        ->needs(target);
    CLI::Option* fit =
        app_.add_flag("--fit", job.fit, "Apply the library rules that move work onto the circuit")
            ->needs(target);
    app_.add_flag("--allow-approximate", job.allowApproximate,
                  "Let --fit use approximate rules too")
        ->needs(fit);
  }

  static std::string ruleList() {
    std::string text;
    for (const rules::LibraryEntry& entry : rules::library())
      text += fmt::format("{:<22}{}\n", entry.name, Json::parse(entry.json).at("doc").text());
    return text;
  }

  void addChecks() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Checks and diagnostics");
    app_.add_flag("--verify", job.verify,
                  "Check each rewrite, and the whole model, by running them");
    addFile("--samples", job.samples, "Verify on these .npy or .npz inputs, not on seeded ones");
    app_.add_flag("--explain", invocation_.explain, "Say why each candidate was left alone");
    addFile("--report", job.report, "Write all figures as JSON");
    addFile("--dot", job.dot, "Draw the result for Graphviz; by default beside the output");
    addFile("--dot-before", job.dotBefore, "Draw the source model");
    app_.add_flag("--no-dot", noDot_, "Do not draw the result");
  }

  void refuseExtras() const {
    std::vector<std::string> flags;
    for (const CLI::Option* option : app_.get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    flags.emplace_back("-O");
    const std::vector<std::string> extras = app_.remaining();
    for (const std::string& extra : extras) {
      if (extra.starts_with('-') && extra != "--")
        fail<UsageError>("unknown flag '{}'{}", extra,
                         suggestion(extra.substr(0, extra.find('=')), flags));
    }
    for (const std::string& extra : extras) {
      if (extra != "--")
        fail<UsageError>("unexpected argument '{}'; the output goes after -o", extra);
    }
  }

  std::string passList() const {
    std::string text;
    for (const Pass& pass : passes_.all())
      text += fmt::format("--{:<14}{}\n", pass.name, describePass(pass));
    return text;
  }

  void completeJob() {
    Job& job = invocation_.job;
    if (job.input.empty()) throw UsageError("no model was given");
    if (app_.count("--output") > 0 && !formatOfPath(job.output))
      fail<UsageError>("the output '{}' must end in .json or .onnx", job.output);
    if (noDot_ && !job.dot.empty()) throw UsageError("--dot and --no-dot contradict each other");
    if (!noDot_ && job.dot.empty() && !job.output.empty())
      job.dot = withExtension(job.output, ".dot");
    if (!weights_.empty() && weights_ != "inline" && weights_ != "external")
      fail<UsageError>("--weights takes inline or external, not '{}'{}", weights_,
                       suggestion(weights_, {"inline", "external"}));
    if (!weights_.empty())
      job.save.weights = weights_ == "inline" ? WeightStorage::Inline : WeightStorage::External;
    job.verify = job.verify || !job.samples.empty();
    for (const std::string& shape : shapes_) job.inputShapes.push_back(parseInputShape(shape));
    size_t nextRules = 0;
    for (const CLI::Option* option : app_.parse_order()) {
      if (const auto stage = stages_.find(option); stage != stages_.end())
        job.steps.push_back({stage->second});
      if (option == rulesOption_) job.steps.push_back({{}, ruleFiles_.at(nextRules++)});
    }
  }

  const PassRegistry& passes_;
  CLI::App app_{"Optimizes the structure of a neural network for edge devices.", "ceras-opt"};
  Invocation invocation_;
  std::map<const CLI::Option*, Stage> stages_;
  std::vector<std::string> shapes_;
  std::string weights_;
  bool version_ = false;
  const CLI::Option* rulesOption_ = nullptr;
  std::vector<std::string> ruleFiles_;
  bool listPasses_ = false;
  bool listRules_ = false;
  bool noDot_ = false;
};

}  // namespace

Invocation parseCommandLine(int argc, const char* const* argv, const PassRegistry& passes) {
  return CommandLine(passes).parse(argc, argv);
}

}  // namespace ceras
