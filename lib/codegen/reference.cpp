// What the self-test compares with. The evaluator computes it layer by layer, with neither the
// arena, nor Winograd's algorithm, nor the integer kernels, nor tiles.
#include "codegen/project_files.hpp"
#include "codegen/spelling.hpp"
#include "kernels/checksum.hpp"
#include "ops/integer.hpp"
#include "verify/compare.hpp"

namespace ceras::cpp {
namespace {

constexpr std::string_view kReferenceHeader = R"(// What main.cpp needs to know of reference.bin.
#pragma once

#include "layer_test.hpp"

namespace ceras::generated {{

constexpr uint64_t kReferenceId = {:#018x};
constexpr size_t kReferenceBytes = {};
constexpr size_t kSamples = {};
/// The error allowed, as shares of an output's variation and of its magnitude.
constexpr double kTolerance = {:.3g};
constexpr double kRounding = {:.3g};
const std::array<LayerFacts, {}> kLayerFacts{{{{{}}}}};

}}  // namespace ceras::generated
)";

/// Of one integer result, for each sample.
struct Facts {
  std::vector<std::string> checksums;
  /// Only where it is rounded from floats that were computed.
  Tensors elements;
};

std::vector<Sample> samplesFor(const Graph& graph, const ProjectOptions& options) {
  const auto fits = [](const Tensor& x, const Value* input) {
    return !x || !contradicts(x.type(), input->type());
  };
  const bool given =
      !options.samples.empty() && std::ranges::equal(options.samples[0], graph.inputs(), fits);
  std::vector<Sample> samples = given ? options.samples : seededSamples(graph, 1, 1);
  samples.resize(2);
  for (Sample& sample : samples) {
    for (size_t i = 0; i < sample.size(); ++i) {
      if (graph.inputs()[i]->fallback) sample[i] = {};
    }
  }
  return samples;
}

}  // namespace

void addReference(Project& project, const Graph& graph, const LayerCode& code) {
  std::map<std::string, Facts> facts;
  for (const auto& entry : code.shown) facts[entry.second.name] = {};
  const auto observe = [&](const Value& value, const Tensor& x) {
    const auto own = facts.find(value.name());
    if (own == facts.end()) return;
    kernels::Checksum checksum;
    for (const int64_t element : x.values<int64_t>()) checksum.add(element);
    own->second.checksums.push_back(fmt::format("{:#018x}", checksum.value));
    const Node* layer = value.producer();
    if (layer && ops::entersIntegers(*layer) && layer->input(0)->producer())
      own->second.elements.push_back(x);
  };
  const std::vector<Sample> samples = samplesFor(graph, project.options);
  const ModelRun run = runModel(graph, samples, {.observe = observe});
  if (!run.gaps.empty())
    fail("{}; --samples gives the self-test other inputs", run.gaps[0].message);
  Blob blob;
  for (size_t s = 0; s < samples.size(); ++s) {
    for (const Tensor& x : samples[s]) blob.add(x);
    for (const Tensors& output : run.outputs) blob.add(output[s]);
  }
  std::string table;
  for (const auto& [layers, port] : code.shown) {
    Ints stored;
    for (const Tensor& x : facts[port.name].elements) stored.push_back(blob.add(x));
    table += fmt::format("\n    {{{}, {}, {{{}}}, {{{}}}, {{{}}}, {{{}}}}},", literalOf(layers),
                         typeOf(port.array.dtype()), join(port.array.shape, ", "),
                         join(port.array.strides, ", "), join(facts[port.name].checksums, ", "),
                         join(stored, ", "));
  }
  const Tolerance tolerance = Tolerance::forModel(precisionOf(graph));
  const uint64_t id = blob.seal();
  project.add("reference.hpp",
              project.format(kReferenceHeader, id, blob.bytes().size(), samples.size(),
                             tolerance.overall, tolerance.rounding, code.shown.size(), table));
  project.folder.add("reference.bin", blob.bytes(), OutputFolder::Replace);
}

}  // namespace ceras::cpp
