// The evaluator against ONNX's own operator tests, read where libonnx-testdata installs them.
#include <cmath>
#include <filesystem>
#include <set>

#include "eval/evaluator.hpp"
#include "fixtures.hpp"
#include "formats/onnx/tensor_reader.hpp"
#include "ir/dtype.hpp"
#include "ops/bind.hpp"
#include "webgpu/webgpu.hpp"

#if defined(CERAS_WEBGPU)
#include "webgpu/device.hpp"
#endif

namespace ceras::test {
namespace {

namespace fs = std::filesystem;

/// The suite stores bfloat16 as uint16.
Tensor tensorIn(const fs::path& path, const Value& value) {
  const auto file = InputFile::open(path);
  const Tensor stored = onnx::TensorReader(file, path).read(file->text()).tensor;
  const bool disguised = value.type().dtype == DType::BFloat16;
  return disguised ? Tensor::copyOf(DType::BFloat16, stored.shape(), stored.bytes()) : stored;
}

bool closeEnough(const Tensor& got, const Tensor& want) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) return false;
  if (!isFloat(want.dtype())) return got == want;
  const auto a = got.values<double>();
  const auto b = want.values<double>();
  return std::equal(a.begin(), a.end(), b.begin(), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           std::abs(x - y) <= 1e-6 + 1e-3 * std::abs(y);
  });
}

bool isClaimed(const Graph& graph) {
  const auto numeric = [](const Value* value) { return isNumeric(value->type().dtype); };
  bool claimed = std::all_of(graph.inputs().begin(), graph.inputs().end(), numeric);
  for (const GraphNode& node : graph.nodes()) claimed = claimed && canEvaluate(node);
  return claimed;
}

/// False if the evaluator says that it has no kernel for the case.
bool runCase(const Model& model, const fs::path& data, bool portable) {
  Bindings inputs;
  for (size_t i = 0; i < model.graph.inputs().size(); ++i)
    inputs[model.graph.inputs()[i]] =
        tensorIn(data / fmt::format("input_{}.pb", i), *model.graph.inputs()[i]);
  const Evaluation evaluation = evaluate(model.graph.outputs(), inputs, {.portable = portable});
  for (const Gap& gap : evaluation.gaps) {
    INFO(gap.message);
    CHECK(gap.unsupported);
    return false;
  }
  for (size_t i = 0; i < evaluation.results.size(); ++i) {
    const Tensor want = tensorIn(data / fmt::format("output_{}.pb", i), *model.graph.outputs()[i]);
    CHECK(closeEnough(evaluation.results[i], want));
    CHECK_FALSE(contradicts(model.graph.outputs()[i]->type(), want.type()));
  }
  return true;
}

/// As ceras-run does it. Operands that decide a shape become constants, so that there is a plan.
bool runPlanned(const Model& model, const fs::path& data, bool onlyFirstVaries,
                webgpu::Gpu* gpu = nullptr) {
  Model planned = model.clone();
  Tensors inputs;
  for (GraphValue* input : planned.graph.inputs()) {
    const Tensor x = tensorIn(data / fmt::format("input_{}.pb", inputs.size()), *input);
    const bool varies = inputs.empty() || !onlyFirstVaries;
    if (!varies) input->fallback = x;
    inputs.push_back(varies ? x : Tensor());
  }
  try {
    plan::Plan plan =
        makePlan(std::move(planned), typesOf(inputs), gpu ? webgpu::planOptions() : PlanOptions());
    const Tensors results =
        (gpu ? gpu->open(std::move(plan), 2) : cpuSession(std::move(plan), 2))->run(inputs, {});
    for (size_t i = 0; i < results.size(); ++i) {
      CHECK(closeEnough(
          results[i], tensorIn(data / fmt::format("output_{}.pb", i), *model.graph.outputs()[i])));
    }
    return true;
  } catch (const DynamicShape&) {
    return false;
  }
}

/// Calls `visit` with each case that the evaluator computes, after checking that it does so
/// rightly.
void forEachCase(const std::function<void(const Model&, const fs::path&)>& visit) {
  const fs::path suite = CERAS_ONNX_TESTDATA "/node";
  REQUIRE(fs::exists(suite));
  for (const fs::directory_entry& entry : fs::directory_iterator(suite)) {
    INFO(entry.path().filename());
    Model model = loadModel(entry.path() / "model.onnx", builtins().ops);
    if (model.opset() < kFirstOpset) {  // A case has the opset in which its operator last changed.
      model.opsets = {{"", kFirstOpset}};
      prepareModel(model);
    }
    const fs::path data = entry.path() / "test_data_set_0";
    if (!isClaimed(model.graph) || !runCase(model, data, false)) continue;
    runCase(model, data, true);  // Folding may refuse a case, but not get it wrong.
    visit(model, data);
  }
}

TEST_CASE("the evaluator and plans pass ONNX's cases for the operators that they claim") {
  size_t passed = 0;
  size_t planned = 0;
  std::set<std::string> covered;
  forEachCase([&](const Model& model, const fs::path& data) {
    ++passed;
    runPlanned(model, data, false);
    planned += runPlanned(model, data, true) ? 1 : 0;
    for (const GraphNode& node : model.graph.nodes()) covered.insert(node.type());
  });
  std::vector<std::string> uncovered;
  for (const OpDef& op : builtins().ops.all()) {
    if (!covered.contains(op.name)) uncovered.push_back(op.name);
  }
  WARN(passed << " cases of the suite are claimed; none of them for: " << join(uncovered, ", "));
  CHECK(passed >= 632);
  CHECK(planned >= 565);
}

#if defined(CERAS_WEBGPU)
TEST_CASE("WebGPU passes ONNX's cases, or says that it has no shader") {
  const auto gpu = webgpu::openGpu();
  size_t passed = 0;
  forEachCase([&](const Model& model, const fs::path& data) {
    try {
      passed +=
          runPlanned(model, data, false, gpu.get()) || runPlanned(model, data, true, gpu.get()) ? 1
                                                                                                : 0;
    } catch (const Unsupported& error) {
      CHECK_THAT(error.what(), Catch::Matchers::Matches(".*(float64|powers of integers)"));
    }
  });
  WARN(passed << " cases of the suite run on " << gpu->name());
  CHECK(passed >= 577);
}

TEST_CASE("a lost WebGPU device is an error") {
  webgpu::Device device;
  webgpu::wgpu().DeviceDestroy(device.handle());
  CHECK_THROWS_WITH(device.buffer(16, WGPUBufferUsage_Storage),
                    Catch::Matchers::Matches("[^]*(lost|invalid)[^]*"));
}
#endif

}  // namespace
}  // namespace ceras::test
