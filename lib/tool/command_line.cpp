#include "tool/command_line.hpp"

#include "passes.hpp"
#include "target/fit.hpp"
#include "tool/image_flags.hpp"

namespace ceras {
namespace {

constexpr const char* kPassGroup = "Passes, run in the order given";
constexpr const char* kFooter = R"(Examples:
  ceras-opt --fuse-bn --repvgg in.json -o out.json
  ceras-opt -O --quantize --calibration photos model.onnx -o model.json
  ceras-opt -O --hard-swish --recover --calibration photos --samples test m.onnx -o m.json

Exit codes: 0 done, 1 bad input or failed I/O, 2 bad usage,
            3 a check found a difference or could not be made,
            4 --require-target is not met.)";

std::string describePass(const Pass& pass) {
  return pass.summary + (pass.approximate() ? " (approximate, not in -O)" : "");
}

class CommandLine {
 public:
  explicit CommandLine(const PassRegistry& passes) : passes_(passes) {
    addFiles();
    addPasses();
    addCircuit();
    addQuantization();
    addData();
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
    app_.addFile("MODEL", job.input, "An ONNX, Keras or Ceras JSON model")->type_name("");
    app_.addFile("-o,--output", job.output, "Write the model; .json or .onnx picks the format");
    app_.add_option("--weights", weights_,
                    "inline or external; by default the model's size decides")
        ->type_name("WHERE");
    app_.add_option("--input-shape", shapes_, "Fix a dynamic input, as in images=1x3x224x224")
        ->type_name("SHAPE")
        ->allow_extra_args(false);
    app_.add_option("--inputs", job.cutInputs, "Keep only what comes after these values or layers")
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
    app_.add_option("--outputs", job.cutOutputs, "Keep only what computes these values or layers")
        ->type_name("C,D")
        ->delimiter(',')
        ->allow_extra_args(false);
    app_.add_flag("--freeze-weights", job.freezeWeights,
                  "Treat an input that has a stored value as a constant");
    app_.add_flag("--unpack-weights", job.unpackWeights,
                  "Widen weights that are stored small and then Cast");
    CLI::Option* cpp = app_.addValue("--emit-cpp", job.cppFolder, "DIR",
                                     "Write the model as C++, with a self-test");
    app_.add_flag("--embed-weights", job.embedWeights, "Put the weights into that C++")->needs(cpp);
    app_.addValue("--name", job.cppName, "NAME", "Its namespace, files and CMake target")
        ->needs(cpp);
    app_.add_flag("--list-passes", listPasses_, "List the passes");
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
        app_.add_option("--rules", job.ruleFiles, "Apply a rule file, or a library rule by name")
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
    CLI::Option* target = app_.addValue("--target", job.target, "FILE|NAME",
                                        "Place each layer on this circuit or on the CPU");
    app_.add_flag("--require-target", job.requireTarget, "Fail if a layer is left on the CPU")
        ->needs(target);
    CLI::Option* fit =
        app_.add_flag("--fit", fit_, "Search for the rules that suit the model to the circuit")
            ->needs(target);
    app_.add_option("--fit-rules", offered_, "Let --fit use these rules too, where they pay")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->needs(fit);
    app_.add_flag("--allow-approximate", job.options.allowApproximate,
                  "Let --fit use approximate rules too")
        ->needs(fit);
    app_.add_flag("--no-cpu-copy", job.noCpuCopy,
                  "Emit the circuit's layers and weights only for its drivers")
        ->needs(target)
        ->needs("--emit-cpp");
  }

  static std::string ruleList() {
    std::string text;
    for (const auto& [name, doc] : target::libraryItems())
      text += fmt::format("{:<23}{}\n", name, doc);
    return text;
  }

  void addQuantization() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Quantization");
    app_.addValue("--arithmetic", job.arithmetic, "NAME|FILE",
                  "int8, int8-shift, w4a8, int16 or a file; by default the target's, or int8")
        ->needs("--quantize");
    app_.add_option("--keep-float", job.options.keepFloat,
                    "Leave these layers in float; * matches anything")
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->needs("--quantize");
    app_.add_flag("--qonnx", job.save.qonnx,
                  "Write ONNX with QONNX's Quant layers, for FINN and hls4ml");
  }

  void addData() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Data: a .npy file, a .npz file, or a folder of images");
    app_.addValue("--calibration", job.calibration, "PATH",
                  "What to learn from; it needs no labels");
    CLI::Option* samples =
        app_.addValue("--samples", job.samples, "PATH", "What to verify and measure the result on");
    app_.addFile("--labels", job.labels, "The samples' classes, unless sub-folders give them")
        ->needs(samples);
    app_.addValue("--max-drop", maxDrop_, "POINTS",
                  "Fail if top-1, or else the agreement, falls by more")
        ->needs(samples);
    job.options.threads = coreCount();
    app_.addValue("--threads", job.options.threads, "N", "For work on data; by default all cores");
    images_.addTo(app_);
    app_.add_flag("--pixel-input", job.pixelInput,
                  "Have the model take uint8 NHWC pixels, and do that itself");
  }

  void addChecks() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Checks and diagnostics");
    app_.add_flag("--verify", job.verify,
                  "Check each rewrite, and the whole model, by running them");
    app_.add_flag("--explain", invocation_.explain,
                  "Say where error comes from, and why each candidate was left alone");
    app_.addFile("--report", job.report, "Write all figures as JSON");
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
    job.dotIsNamed = !job.dot.empty();
    if (!noDot_ && job.dot.empty() && !job.output.empty())
      job.dot = withExtension(job.output, ".dot");
    if (!weights_.empty() && weights_ != "inline" && weights_ != "external")
      fail<UsageError>("--weights takes inline or external, not '{}'{}", weights_,
                       suggestion(weights_, {"inline", "external"}));
    if (!weights_.empty())
      job.save.weights = weights_ == "inline" ? WeightStorage::Inline : WeightStorage::External;
    job.verify = job.verify || !job.samples.empty();
    for (const std::string& shape : shapes_) job.inputShapes.push_back(parseInputShape(shape));
    job.preprocessing = images_.read();
    if (app_.count("--threads") > 0) checkThreads(job.options.threads);
    if (app_.count("--max-drop") > 0) job.options.maxDrop = maxDrop_;
    if (!(maxDrop_ >= 0)) throw UsageError("--max-drop takes points of accuracy, from 0 up");
    listStages();
  }

  void listStages() {
    Job& job = invocation_.job;
    const auto addOwn = [&](Pass pass) {
      job.stages.push_back(
          {job.ownPasses.emplace_back(std::make_shared<Pass>(std::move(pass))).get()});
    };
    std::set<const Pass*> learners;
    size_t nextRules = 0;
    for (const CLI::Option* option : app_.parse_order()) {
      if (option == rulesOption_) addOwn(target::rulesPass(job.ruleFiles.at(nextRules++)));
      if (!stages_.contains(option)) continue;
      const Stage& stage = stages_[option];
      stage.size() == 1 && stage[0]->learns ? void(learners.insert(stage[0]))
                                            : job.stages.push_back(stage);
    }
    if (job.pixelInput) addOwn(passes::foldPixelInput());
    job.options.quantizes = app_.count("--quantize") > 0;
    if (fit_ && job.options.quantizes) addOwn(passes::spellForIntegers());
    if (fit_) addOwn(target::fitPass(job.ruleFiles, offered_));
    job.ruleFiles.insert(job.ruleFiles.end(), offered_.begin(), offered_.end());
    for (const Pass& pass : passes_.all()) {
      if (learners.contains(&pass)) job.stages.push_back({&pass});
    }
    if (app_.count("--recover") > 0 && job.calibration.empty())
      throw UsageError("--recover needs --calibration PATH, such as a folder of a hundred images");
    if (learners.empty() && !job.calibration.empty())
      throw UsageError("nothing learns from --calibration; add --quantize or --recover");
    if (job.save.qonnx && formatOfPath(job.output) != Format::Onnx)
      throw UsageError("--qonnx needs an output that ends in .onnx");
  }

  const PassRegistry& passes_;
  Flags app_{"ceras-opt", "Optimizes the structure of a neural network for edge devices.", kFooter};
  Invocation invocation_;
  std::map<const CLI::Option*, Stage> stages_;
  std::vector<std::string> shapes_;
  std::vector<std::string> offered_;
  std::string weights_;
  ImageFlags images_;
  double maxDrop_ = 0;
  const CLI::Option* rulesOption_ = nullptr;
  bool fit_ = false;
  bool listPasses_ = false;
  bool listRules_ = false;
  bool noDot_ = false;
};

}  // namespace

Invocation parseCommandLine(int argc, const char* const* argv, const PassRegistry& passes) {
  return CommandLine(passes).parse(argc, argv);
}

}  // namespace ceras
