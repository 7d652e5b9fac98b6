// Runs the model on the inputs in reference.bin, and compares its outputs with those stored there.
// Exits with 0 if they match, 3 if they do not, 1 if a file cannot be used and 2 for bad usage.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <vector>

#include "circuit.hpp"
#include "cpu_meter.hpp"
#include "model.hpp"
#include "reference.hpp"

namespace {

namespace model = ::ceras::generated;
namespace kernels = ::ceras::kernels;

constexpr const char* kUsage =
    "Options: --threads N         run on N threads\n"
    "         --repeat N          time N inferences\n"
    "         --check             run each job of the circuit on the CPU too, and compare\n"
    "         --tolerance X       allow this error, as a share of an output's variation\n"
    "         --save PREFIX       write the first sample's outputs, raw, to PREFIX0.bin and so on\n"
    "         --measure-cpu FILE  write a cpu_profile for the target file\n";

struct Options {
  int threads = 1;
  int repeat = 0;
  bool check = false;
  std::optional<double> tolerance;
  std::string save;
  std::string profile;

  bool parse(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
      const std::string flag = argv[i];
      check = check || flag == "--check";
      if (flag != "--check" && (++i == argc || !take(flag, argv[i]))) return false;
    }
    return true;
  }

  bool take(const std::string& flag, const char* value) {
    char* end = nullptr;
    const double number = std::strtod(value, &end);
    const bool valid = *end == '\0' && number >= 0 && number <= 1e6;
    if (flag == "--save" || flag == "--measure-cpu") {
      (flag == "--save" ? save : profile) = value;
    } else if (flag == "--tolerance" && valid) {
      tolerance = number;
    } else if ((flag == "--threads" || flag == "--repeat") && valid) {
      (flag == "--threads" ? threads : repeat) = static_cast<int>(number);
    } else {
      return false;
    }
    return true;
  }
};

struct Sample {
  std::vector<const void*> inputs;
  std::vector<const void*> outputs;
};

/// After a header, the file holds each sample's inputs and outputs, all padded to 64 bytes.
std::vector<Sample> samplesIn(const kernels::Memory& file) {
  const std::byte* next = file.data() + 64;
  const auto take = [&](const model::Port& port) {
    const std::byte* start = next;
    next += (port.layout.bytes + 63) / 64 * 64;
    return start;
  };
  std::vector<Sample> samples(model::kSamples);
  for (Sample& sample : samples) {
    for (const model::Port& port : model::kInputs) sample.inputs.push_back(take(port));
    for (const model::Port& port : model::kOutputs) sample.outputs.push_back(take(port));
  }
  return samples;
}

std::vector<double> numbersAt(const void* data, const model::Layout& layout) {
  std::vector<double> numbers(layout.count());
  kernels::convert({layout.type, model::Type::Float64, layout.count()}, data, numbers.data());
  return numbers;
}

/// The error is measured against how much the right output varies between two samples. Against its
/// magnitude, an output that barely moves would hide any mistake.
bool matches(const model::Port& port, const void* result, const void* right, const void* other,
             double tolerance) {
  const std::vector<double> got = numbersAt(result, port.layout);
  const std::vector<double> want = numbersAt(right, port.layout);
  const std::vector<double> elsewhere = numbersAt(other, port.layout);
  double error = 0;
  double variation = 0;
  double magnitude = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (!same) error += std::pow(got[i] - want[i], 2);
    if (std::isfinite(want[i])) magnitude += std::pow(want[i], 2);
    if (std::isfinite(elsewhere[i] - want[i])) variation += std::pow(elsewhere[i] - want[i], 2);
  }
  const double allowed = tolerance * std::sqrt(variation) + model::kRounding * std::sqrt(magnitude);
  const bool good = std::sqrt(error) <= allowed;
  std::printf("%s: error %.2g, allowed %.2g: %s\n", port.name, std::sqrt(error), allowed,
              good ? "ok" : "WRONG");
  return good;
}

void save(const std::string& path, const void* data, size_t bytes) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  const bool written = file && std::fwrite(data, 1, bytes, file) == bytes;
  if ((file && std::fclose(file) != 0) || !written)
    throw std::runtime_error("cannot write " + path);
}

model::CpuMeter measured(model::ModelOptions settings, int repeat, const Sample& sample,
                         void* const* outputs) {
  model::CpuMeter meter;
  settings.workWatcher = &meter;
  model::Model network(settings);
  for (int i = 0; i < repeat; ++i) {
    network.runAll(sample.inputs.data(), outputs);
    meter.endInference();
  }
  return meter;
}

/// The jobs are run on the CPU too, which shows what their layers would cost there.
void measureCpu(const Options& options, model::ModelOptions settings, const Sample& sample,
                void* const* outputs) {
  const int repeat = options.repeat > 0 ? options.repeat : 9;
  settings.checkJobs = false;
  model::CpuMeter meter = measured(settings, repeat, sample, outputs);
  settings.checkJobs = true;
  if (model::kRunsJobsOnCpu) meter.takeOthersFrom(measured(settings, repeat, sample, outputs));
  const std::string text = meter.profile();
  save(options.profile, text.data(), text.size());
  std::printf("%s is a cpu_profile for the target file.\n", options.profile.c_str());
}

bool selfTest(const Options& options) {
  model::ModelOptions settings;
  settings.threads = options.threads;
  settings.checkJobs = options.check;
  settings.jobTolerance = options.tolerance.value_or(settings.jobTolerance);
  std::optional<model::Model> network(std::in_place, settings);
  const kernels::Memory file =
      model::readFile("reference.bin", model::kReferenceId, model::kReferenceBytes);
  const std::vector<Sample> samples = samplesIn(file);
  std::vector<kernels::Memory> results;
  std::vector<void*> outputs;
  outputs.reserve(model::kOutputs.size());
  for (const model::Port& port : model::kOutputs)
    outputs.push_back(results.emplace_back(port.layout.bytes).data());

  bool good = true;
  for (size_t s = 0; s < samples.size(); ++s) {
    model::LayerTest layers(model::kLayerFacts.data(), file.data(), s);
    network->runAll(samples[s].inputs.data(), outputs.data(),
                    options.tolerance ? nullptr : &layers);
    if (const char* wrong = layers.firstWrong()) {
      std::printf("The first layer with WRONG integers is %s.\n", wrong);
      good = false;
    } else if (!options.tolerance && !model::kLayerFacts.empty()) {
      std::printf("All %zu integer results have the right bits.\n", model::kLayerFacts.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      good &= matches(model::kOutputs[i], outputs[i], samples[s].outputs[i],
                      samples[(s + 1) % samples.size()].outputs[i],
                      options.tolerance.value_or(model::kTolerance));
      if (s == 0 && !options.save.empty())
        save(options.save + std::to_string(i) + ".bin", outputs[i], results[i].size());
    }
  }
  std::vector<double> times(options.repeat);
  for (double& ms : times) {
    const auto start = std::chrono::steady_clock::now();
    network->runAll(samples[0].inputs.data(), outputs.data());
    ms =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  if (!times.empty()) std::printf("median %.3f ms\n", times[times.size() / 2]);
  network.reset();  // Memory for a DMA is scarce.
  if (good && !options.profile.empty()) measureCpu(options, settings, samples[0], outputs.data());
  return good;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Options options;
    if (!options.parse(argc, argv)) {
      std::fputs(kUsage, stderr);
      return 2;
    }
    const bool good = selfTest(options);
    std::puts(good ? "The outputs match." : "The outputs do NOT match.");
    return good ? 0 : 3;
  } catch (const ::ceras::generated::JobMismatch& mismatch) {
    std::printf("WRONG: %s\n", mismatch.what());
    return 3;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
