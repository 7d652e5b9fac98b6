#include "tool/command_line.hpp"

#include "fit/library.hpp"
#include "tool/flags.hpp"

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

/// The passes' flags and what they do, and then the stages that learn from data.
std::vector<std::pair<std::string, std::string>> passFlags(const PassRegistry& passes) {
  std::vector<std::pair<std::string, std::string>> flags;
  const auto add = [&](const std::string& name, const std::string& summary, bool approximate) {
    flags.emplace_back(name, summary + (approximate ? " (approximate, not in -O)" : ""));
  };
  for (const Pass& pass : passes.all()) add(pass.name, pass.summary, pass.approximate());
  add("recover", "Refit the weights on --calibration, to win back what approximations lost", true);
  add("quantize", "Turn the model into the integers of --arithmetic, learning from --calibration",
      true);
  return flags;
}

class CommandLine {
 public:
  explicit CommandLine(const PassRegistry& passes) : passes_(passes) {
    addFiles();
    addPasses();
    addCircuit();
    addQuantization();
    addData();
    addDetection();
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
    app_.add_option("--input-shape", shapes_,
                    "Fix or change an input's size, as in images=1x3x224x224")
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
    app_.addValue("--emit-cpp", job.cppFolder, "DIR", "Write the model as C++, with a self-test");
    app_.add_flag("--embed-weights", job.embedWeights, "Put the weights into that C++");
    app_.addValue("--name", job.cppName, "NAME", "Its namespace, files and CMake target");
    app_.add_flag("--list-passes", listPasses_, "List the passes");
    app_.add_flag("-q,--quiet", invocation_.quiet, "Print no summary and no progress");
  }

  void addPasses() {
    const auto add = [&](const std::string& flag, const std::string& help) {
      return app_.add_flag(flag, help)->disable_flag_override()->group(kPassGroup);
    };
    steps_[add("-O", "Every exact pass, to a fixed point")] = {Step::ExactPasses};
    for (const auto& [name, help] : passFlags(passes_)) {
      const CLI::Option* option = add("--" + name, help);
      if (passes_.find(name)) steps_[option] = {Step::Pass, name};
    }
    app_.addValue("--prune", invocation_.job.prune, "SHARE",
                  "Remove channels until this share of the MACs, or of a target's time, is left "
                  "(approximate, not in -O)")
        ->group(kPassGroup);
  }

  void addCircuit() {
    Job& job = invocation_.job;
    rulesOption_ =
        app_.add_option("--rules", rules_, "Apply a rule file, or a library rule by name")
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
    app_.addValue("--target", job.target, "FILE|NAME",
                  "Place each layer on this circuit or on the CPU");
    app_.add_flag("--require-target", job.requireTarget, "Fail if a layer is left on the CPU");
    app_.add_flag("--fit", job.fit, "Search for the rules that suit the model to the circuit");
    app_.add_option("--fit-rules", job.fitRules, "Let --fit use these rules too, where they pay")
        ->type_name("FILE")
        ->allow_extra_args(false);
    app_.add_flag("--allow-approximate", job.allowApproximate,
                  "Let --fit use approximate rules too");
    app_.add_flag("--no-cpu-copy", job.noCpuCopy,
                  "Emit the circuit's layers and weights only for its drivers");
  }

  static std::string ruleList() {
    std::string text;
    for (const auto& [name, doc] : fit::libraryItems())
      text += fmt::format("{:<23}{}\n", name, doc);
    return text;
  }

  void addQuantization() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Quantization");
    app_.addValue("--arithmetic", job.arithmetic, "NAME|FILE",
                  "int8, int8-shift, w4a8, int16 or a file; by default the target's, or int8");
    app_.add_option("--keep-float", job.keepFloat,
                    "Leave these layers in float; * matches anything")
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
    app_.add_flag("--qonnx", job.save.qonnx,
                  "Write ONNX with QONNX's Quant layers, for FINN and hls4ml");
  }

  void addData() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Data: a .npy file, a .npz file, or a folder of images");
    app_.addValue("--calibration", job.calibration, "PATH",
                  "What to learn from, or to measure an approximation on; it needs no labels");
    app_.addValue("--samples", job.samples, "PATH", "What to verify and measure the result on");
    app_.addValue("--labels", job.labels, "PATH", "The samples' classes, boxes or masks");
    app_.addValue("--task", task_, "NAME",
                  "classify, detect or segment; the first two are recognized");
    app_.addValue("--max-drop", job.maxDrop, "POINTS",
                  "Fail if the result loses more; by default only a ruined one fails");
    app_.addValue("--threads", job.threads, "N", "For work on data; by default all cores");
    app_.addImages(images_);
    app_.add_flag("--pixel-input", job.pixelInput,
                  "Have the model take uint8 NHWC pixels, and do that itself");
  }

  void addDetection() {
    app_.option_defaults()->group("Detectors");
    app_.add_flag("--boxes", endsInBoxes_, "End a YOLO in thresholding, decoding and NMS")
        ->disable_flag_override();
    app_.addValue("--confidence", limits_.confidence, "X", "The least for a box; by default 0.25")
        ->needs("--boxes");
    app_.addValue("--iou", limits_.iou, "X", "The most that two boxes overlap; by default 0.45")
        ->needs("--boxes");
    app_.addValue("--max-boxes", limits_.most, "N", "By default 100")->needs("--boxes");
    app_.addValue("--camera", camera_, "WxH",
                  "Have the model take frames of this size, and resize them");
    app_.addValue("--camera-format", cameraFormat_, "NAME", "rgb, the default, bgr or yuyv")
        ->needs("--camera");
  }

  void addChecks() {
    Job& job = invocation_.job;
    app_.option_defaults()->group("Checks and diagnostics");
    app_.add_flag("--verify", job.verify,
                  "Check each rewrite, and the whole model, by running them");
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
    for (const char* flag : {"--output", "--samples", "--labels", "--target", "--emit-cpp"}) {
      // An unset variable in a script must not turn a check or an output off.
      if (app_.count(flag) > 0 && app_[flag]->as<std::string>().empty())
        fail<UsageError>("{} needs a path, and '' is none", flag);
    }
    if (noDot_ && !job.dot.empty()) throw UsageError("--dot and --no-dot contradict each other");
    job.dotIsNamed = !job.dot.empty();
    if (!noDot_ && job.dot.empty() && !job.output.empty())
      job.dot = withExtension(job.output, ".dot");
    if (!weights_.empty() && weights_ != "inline" && weights_ != "external")
      fail<UsageError>("--weights takes inline or external, not '{}'{}", weights_,
                       suggestion(weights_, {"inline", "external"}));
    if (!weights_.empty())
      job.save.weights = weights_ == "inline" ? WeightStorage::Inline : WeightStorage::External;
    for (const std::string& shape : shapes_) job.inputShapes.push_back(parseInputShape(shape));
    job.preprocessing = images_.read();
    if (app_.count("--task") > 0) job.task = parseTask(task_);
    if (app_.count("--camera") > 0) job.camera = parseCamera(camera_, cameraFormat_);
    if (endsInBoxes_) job.boxes = limits_;
    job.recover = app_.count("--recover") > 0;
    job.quantize = app_.count("--quantize") > 0;
    auto rules = rules_.begin();
    for (const CLI::Option* option : app_.parse_order()) {
      if (option == rulesOption_) job.steps.push_back({Step::Rules, *rules++});
      if (steps_.contains(option)) job.steps.push_back(steps_[option]);
    }
  }

  const PassRegistry& passes_;
  Flags app_{"ceras-opt", "Optimizes the structure of a neural network for edge devices.", kFooter};
  Invocation invocation_;
  std::map<const CLI::Option*, Step> steps_;
  std::vector<std::string> shapes_;
  std::vector<std::string> rules_;
  std::string weights_;
  std::string task_;
  std::string camera_;
  std::string cameraFormat_ = "rgb";
  BoxLimits limits_;
  ImageSettings images_;
  const CLI::Option* rulesOption_ = nullptr;
  bool listPasses_ = false;
  bool listRules_ = false;
  bool noDot_ = false;
  bool endsInBoxes_ = false;
};

}  // namespace

Invocation parseCommandLine(int argc, const char* const* argv, const PassRegistry& passes) {
  return CommandLine(passes).parse(argc, argv);
}

}  // namespace ceras
