#include "tool/job_flags.hpp"

namespace ceras {
namespace {

constexpr const char* kPassGroup = "Passes, run in the order given";

}  // namespace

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

JobFlags::JobFlags(Flags& app, Job& job, const PassRegistry& passes)
    : app_(app), job_(job), passes_(passes) {
  const auto others = std::ssize(app_.get_options());
  addModel();
  addPasses();
  addCircuit();
  addQuantization();
  addData();
  addDetection();
  app_.option_defaults()->group("Checks and diagnostics");
  app_.add_flag("--verify", job_.verify,
                "Check each rewrite, and the whole model, by running them");
  options_ = app_.get_options();
  options_.erase(options_.begin(), options_.begin() + others);
  std::erase(options_, app_.get_option("--threads"));
}

void JobFlags::addModel() {
  app_.add_option("--input-shape", shapes_,
                  "Fix or change an input's size, as in images=1x3x224x224")
      ->type_name("SHAPE")
      ->allow_extra_args(false);
  app_.add_option("--inputs", job_.cutInputs, "Keep only what comes after these values or layers")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  app_.add_option("--outputs", job_.cutOutputs, "Keep only what computes these values or layers")
      ->type_name("C,D")
      ->delimiter(',')
      ->allow_extra_args(false);
  app_.add_flag("--freeze-weights", job_.freezeWeights,
                "Treat an input that has a stored value as a constant");
  app_.add_flag("--unpack-weights", job_.unpackWeights,
                "Widen weights that are stored small and then Cast");
}

void JobFlags::addPasses() {
  const auto add = [&](const std::string& flag, const std::string& help) {
    return app_.add_flag(flag, help)->disable_flag_override()->group(kPassGroup);
  };
  steps_[add("-O", "Every exact pass, to a fixed point")] = {Step::ExactPasses};
  for (const auto& [name, help] : passFlags(passes_)) {
    const CLI::Option* option = add("--" + name, help);
    if (passes_.find(name)) steps_[option] = {Step::Pass, name};
  }
  app_.addValue("--prune", job_.prune, "SHARE",
                "Remove channels until this share of the MACs, or of a target's time, is left "
                "(approximate, not in -O)")
      ->group(kPassGroup);
}

void JobFlags::addCircuit() {
  rulesOption_ = app_.add_option("--rules", rules_, "Apply a rule file, or a library rule by name")
                     ->type_name("FILE")
                     ->allow_extra_args(false)
                     ->group(kPassGroup);
  app_.option_defaults()->group("Fitting a circuit");
  app_.add_option("--ops", job_.operatorFiles, "Load operator definitions")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app_.addValue("--target", job_.target, "FILE|NAME",
                "Place each layer on this circuit or on the CPU");
  app_.addValue("--set", job_.targetChanges, "KEY=VALUE",
                "Change the target, as in units.0.buffer_bytes=65536");
  app_.add_flag("--require-target", job_.requireTarget, "Fail if a layer is left on the CPU");
  app_.add_flag("--fit", job_.fit, "Search for the rules that suit the model to the circuit");
  app_.add_option("--fit-rules", job_.fitRules, "Let --fit use these rules too, where they pay")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app_.add_flag("--allow-approximate", job_.allowApproximate,
                "Let --fit use approximate rules too");
}

void JobFlags::addQuantization() {
  app_.option_defaults()->group("Quantization");
  app_.addValue(
      "--arithmetic", job_.arithmetic, "NAME|FILE",
      "int8, int8-shift, w4a8, int16, tflite or a file; by default the target's, or int8");
  app_.add_option("--keep-float", job_.keepFloat, "Leave these layers in float; * matches anything")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void JobFlags::addData() {
  app_.option_defaults()->group("Data: a .npy file, a .npz file, or a folder of images");
  app_.addValue("--calibration", job_.calibration, "PATH",
                "What to learn from, or to measure an approximation on; it needs no labels");
  app_.addValue("--samples", job_.samples, "PATH", "What to verify and measure the result on");
  app_.addValue("--labels", job_.labels, "PATH", "The samples' classes, boxes or masks");
  app_.addValue("--task", task_, "NAME",
                "classify, detect or segment; the first two are recognized");
  app_.addValue("--max-drop", job_.maxDrop, "POINTS",
                "Fail if the result loses more; by default only a ruined one fails");
  app_.addValue("--threads", job_.threads, "N", "For work on data; by default all cores");
  app_.addImages(images_);
  app_.add_flag("--pixel-input", job_.pixelInput,
                "Have the model take uint8 NHWC pixels, and do that itself");
}

void JobFlags::addDetection() {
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

void JobFlags::completeJob() {
  for (const char* flag : {"--samples", "--labels", "--target"}) app_.expectPath(flag);
  for (const std::string& shape : shapes_) job_.inputShapes.push_back(parseInputShape(shape));
  job_.preprocessing = images_.read();
  if (app_.count("--task") > 0) job_.task = parseTask(task_);
  if (app_.count("--camera") > 0) job_.camera = parseCamera(camera_, cameraFormat_);
  if (endsInBoxes_) job_.boxes = limits_;
  job_.recover = app_.count("--recover") > 0;
  job_.quantize = app_.count("--quantize") > 0;
  noteSettings();
}

/// The steps in their order, and then the rest in that of the help.
void JobFlags::noteSettings() {
  auto rules = rules_.begin();
  for (const CLI::Option* option : app_.parse_order()) {
    if (option == rulesOption_) {
      job_.settings.push_back({"--rules", *rules, fileExists(*rules)});
      job_.steps.push_back({Step::Rules, *rules++});
    } else if (steps_.contains(option)) {
      job_.settings.push_back({option->get_name()});
      job_.steps.push_back(steps_[option]);
    }
  }
  for (const CLI::Option* option : options_) {
    if (option == rulesOption_ || steps_.contains(option) || option->empty()) continue;
    const std::string kind = option->get_type_name();
    if (option->get_expected_min() == 0) {
      if (option->as<bool>()) job_.settings.push_back({option->get_name()});
      continue;
    }
    const bool takesPaths = kind == "PATH" || kind.find("FILE") != std::string::npos;
    for (const std::string& value : option->results())
      job_.settings.push_back({option->get_name(), value, takesPaths && fileExists(value)});
  }
}

}  // namespace ceras
