// ceras-run's flags.
#include "ceras/tool.hpp"
#include "support/files.hpp"
#include "tool/flags.hpp"
#include "tool/run/authoring.hpp"
#include "tool/run/run_request.hpp"

namespace ceras {
namespace {

constexpr const char* kRunFooter = R"(Examples:
  ceras-run model.json --input images=x.npy --output out.npz
  ceras-run model.json --input photos --mean 0.5 --std 0.25 --output scores.npy
  ceras-run model.json --threads 2 --repeat 50 --profile --target board.json
  ceras-run quantized.json --input x.npy --vectors vectors
  ceras-run model.json --ops mine.json --device webgpu

Exit codes: 0 done, 1 bad input or failed I/O, 2 bad usage, 3 --test-op or --compare failed.)";

void checkRunRequest(const RunRequest& request) {
  constexpr int kMostRepeats = 1'000'000;
  if (request.model.empty()) throw UsageError("no model was given");
  const std::string extension = extensionOf(request.output);
  if (!request.output.empty() && extension != ".npy" && extension != ".npz")
    fail<UsageError>("the output '{}' must end in .npz or .npy", request.output);
  if (request.device != "cpu" && request.device != "webgpu")
    fail<UsageError>("--device takes cpu or webgpu, not '{}'{}", request.device,
                     suggestion(request.device, {"cpu", "webgpu"}));
  checkThreads(request.threads.value_or(1));
  const std::vector<std::string>& formats = vectors::extraFormats();
  for (const std::string& format : request.vectorFiles.formats) {
    if (format != "hex" && std::count(formats.begin(), formats.end(), format) == 0)
      fail<UsageError>("--vector-formats takes {}, not '{}'", join(formats, ", "), format);
  }
  constexpr int kWidestWord = 4096;
  if (request.vectorFiles.valuesPerWord < 1 || request.vectorFiles.valuesPerWord > kWidestWord)
    fail<UsageError>("--values-per-word takes a number from 1 to {}", kWidestWord);
  const std::array folders{request.vectors, request.drawings, request.dump, request.simulated};
  for (size_t i = 0; i < 2; ++i) {
    for (const std::string& other : std::span(folders).subspan(i + 1)) {
      if (!folders[i].empty() && sameFile(folders[i], other))
        fail<UsageError>("'{}' is named for two different folders", other);
    }
  }
  if (request.repeat < 1 || request.repeat > kMostRepeats)
    fail<UsageError>("--repeat takes a number from 1 to {}", withCommas(kMostRepeats));
}

int runCommand(int argc, const char* const* argv, const Registry& registry) {
  RunRequest request;
  std::vector<std::string> shapes;
  Flags flags("ceras-run", "Runs and profiles a model.", kRunFooter);
  flags.addValue("MODEL", request.model, "", "An ONNX, Keras or Ceras JSON model");
  flags.addValue("-i,--input", request.inputs, "NAME=PATH",
                 "Run every sample of a .npy or .npz file, or of a folder of images");
  flags.addValue("--input-shape", shapes, "SHAPE", "Size a seeded input, as in x=1x3x224x224");
  flags.addFile("-o,--output", request.output,
                "Write the outputs as .npz, or the only one as .npy");
  flags.addValue("--draw", request.drawings, "DIR", "Write each image with its boxes or mask");
  flags.addFile("--ops", request.operatorFiles, "Load operator definitions");
  flags.addValue("--device", request.device, "NAME", "cpu, the default, or webgpu");
  int threads = 1;
  flags.addValue("--threads", threads, "N", "By default 1, or all cores for many samples");
  flags.add_flag("-q,--quiet", request.quiet, "Print nothing but warnings and errors");
  ImageSettings images;
  flags.addImages(images);
  flags.option_defaults()->group("Measuring");
  flags.addValue("--repeat", request.repeat, "N", "Time N inferences, and give the median");
  flags.add_flag("--profile", request.profile, "Show the time and MACs of each layer");
  flags.addFile("--target", request.target,
                "Profile, and show what this circuit leaves on the CPU");
  flags
      .addValue("--set", request.targetChanges, "KEY=VALUE", "Change that target, as in ceras-opt")
      ->needs("--target");
  flags.addValue("--dump", request.dump, "DIR", "Write every layer's output as .npy");
  flags.addFile("--report", request.report, "Write all figures as JSON");
  flags.option_defaults()->group("Testing a circuit");
  flags.addValue("--vectors", request.vectors, "DIR",
                 "Write every integer of the first inference, for $readmemh");
  flags
      .add_option("--vector-formats", request.vectorFiles.formats,
                  "Also as any of coe, mif, c and npy")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs("--vectors");
  flags.addValue("--values-per-word", request.vectorFiles.valuesPerWord, "N",
                 "The first is in the lowest bits");
  flags.addValue("--compare", request.simulated, "DIR",
                 "Find the first difference in a simulator's .hex files");
  flags.option_defaults()->group("Writing an operator");
  std::string newOperator;
  std::string tested;
  flags.addValue("--new-op", newOperator, "NAME", "Write a definition and a shader to start from")
      ->excludes("MODEL");
  flags.addFile("--test-op", tested, "Compare each operator's shader with its body")
      ->excludes("MODEL", "--new-op");

  if (const std::string text = flags.read(argc, argv, "inputs go after --input"); !text.empty()) {
    answer(text);
    return kDone;
  }
  if (flags.count("--new-op") > 0) {
    writeNewOperator(newOperator);
    return kDone;
  }
  if (flags.count("--test-op") > 0)
    return testOperators(tested, registry.ops, request.quiet) ? kDone : kCheckFailed;
  if (flags.count("--threads") > 0) request.threads = threads;
  request.preprocessing = images.read();
  checkRunRequest(request);
  const bool testsCircuit = !request.vectors.empty() || !request.simulated.empty();
  request.profile = request.profile || (!request.target.empty() && !testsCircuit);
  for (const std::string& shape : shapes) request.inputShapes.push_back(parseInputShape(shape));
  const std::string difference = runRequest(request, registry.ops);
  if (difference.empty()) return kDone;
  say("ceras-run: " + printable(difference) + "\n");
  return kCheckFailed;
}

}  // namespace

int runMain(int argc, const char* const* argv, const Registry& registry) {
  return runProgram("ceras-run", [&] { return runCommand(argc, argv, registry); });
}

}  // namespace ceras
