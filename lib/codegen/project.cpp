#include "codegen/project_files.hpp"
#include "ops/infer.hpp"
#include "ops/integer.hpp"
#include "schedule/assign.hpp"
#include "support/embedded.hpp"

namespace ceras {

EmbeddedFiles kernelFiles();
EmbeddedFiles projectFiles();
EmbeddedFiles licenceFiles();

namespace cpp {
namespace {

constexpr std::string_view kLicencePreface =
    "ceras-opt wrote the code in this folder. It is under the MIT License below, and holds no "
    "code\n"
    "of other projects. The weights, and the reference outputs made from them, keep the licence "
    "of\n"
    "the model that they come from.\n\n";

std::vector<std::optional<TensorType>> staticInputs(const Graph& graph) {
  std::vector<std::optional<TensorType>> types;
  for (const GraphValue* input : graph.inputs()) {
    if (!input->fallback && !input->type().isStatic())
      fail("input '{}' is {}; fix its shape with --input-shape", input->name(),
           input->type().str());
    types.push_back(input->fallback ? std::nullopt : std::optional(input->type()));
  }
  return types;
}

void addKernels(Project& project, const LayerCode& code) {
  std::set<std::string> needed = code.sources;
  needed.insert({"context.cpp", "convert.cpp"});
  const bool vectorized = needed.contains("layers.cpp");
  if (vectorized) needed.insert("floats.cpp");
  const bool integers = needed.contains("integers.cpp");
  if (integers) needed.insert("integer_targets.cpp");
  if (needed.contains("frame.cpp")) needed.insert("resample.cpp");
  if (vectorized && code.usesFloat64) needed.insert("doubles.cpp");
  std::string text =
      "// The kernels that the model needs. For AVX-512, build with -march=native.\n"
      "#define CERAS_WITHOUT_AVX512\n";
  if (!code.usesFloat64) text += "#define CERAS_WITHOUT_FLOAT64\n";
  for (const std::string& name : needed) text += fmt::format("#include \"kernels/{}\"\n", name);
  project.add(project.sources.emplace_back("kernels.cpp"), text);
  for (const auto& [name, source] : kernelFiles()) {
    const bool unused =
        (name.starts_with("simd") && !vectorized) || (name.starts_with("integer") && !integers);
    if (name.ends_with(".hpp") ? !unused : needed.contains(std::string(name)))
      project.add(fmt::format("kernels/{}", name), project.naming.of(source));
  }
}

}  // namespace

void checkProject(const Graph& graph, const std::string& name) {
  const Naming checked(name);
  staticInputs(withBatchOfOne(graph));
}

std::vector<std::string> addProject(const Model& source, const ProjectOptions& options,
                                    OutputFolder& folder) {
  const Model model = source.withGraph(withBatchOfOne(source.graph));
  Project project{options, Naming(options.name), folder};
  const auto inputs = staticInputs(model.graph);
  Model planned = model.clone();
  PlanOptions planOptions{.standIns = options.cpuCopy};
  if (options.target) planOptions.assignments = schedule::assignJobs(planned, *options.target);
  const plan::Plan plan = makePlan(std::move(planned), inputs, planOptions);
  std::set<std::string> integers;
  for (const auto& entry : ops::gridsOf(model.graph)) integers.insert(entry.first->name());
  LayerCode code = printLayers(plan, integers);
  addModelClass(project, plan, code);
  addKernels(project, code);
  addDrivers(project, code);
  addReference(project, model.graph, code);
  for (const auto& [name, text] : projectFiles()) {
    folder.add(name == "project.cmake" ? "CMakeLists.txt" : std::string(name),
               project.naming.of(text),
               name.ends_with(".hpp") ? OutputFolder::Refuse : OutputFolder::Keep);
  }
  folder.add("LICENSE.txt", std::string(kLicencePreface).append(licenceFiles()[0].text),
             OutputFolder::Keep);
  project.add("sources.cmake", fmt::format("set(MODEL_SOURCES {})\n", join(project.sources, " ")));
  return std::move(project.warnings);
}

}  // namespace cpp
}  // namespace ceras
