// ceras-run with one more operator, which has a shader:
//
//   SoftShrink(x) = x moved towards zero by `amount`, and no further
#include <algorithm>
#include <cmath>

#include <ceras/shader.hpp>
#include <ceras/tool.hpp>

namespace {

using namespace ceras;

class SoftShrink : public ShaderOperator {
 public:
  OpDef schema() const override {
    return {.name = "SoftShrink",
            .domain = "com.example",
            .operands = {{.name = "x"}},
            .attrs = {{.name = "amount", .value = 0.5F}},
            .run = reference};
  }

  Types shapes(const OpCall& call) const override {
    if (!(call.attrs.real("amount") >= 0)) throw Error("'amount' must not be negative");
    if (!isFloat(call.type(0).dtype)) throw Error("it takes only floats");
    return {{call.type(0).dtype, call.type(0).shape}};
  }

  std::string source() const override {
    return R"(
      struct Shape { dims: vec4u, count: u32, rank: u32 }
      struct Params { x: Shape, y: Shape, amount: f32 }

      @group(0) @binding(0) var<storage, read> x: array<f32>;
      @group(0) @binding(1) var<storage, read_write> y: array<f32>;
      @group(0) @binding(2) var<uniform> p: Params;

      @compute @workgroup_size(64)
      fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
        let first = 4u * (id.x + id.y * groups.x * 64u);
        for (var i = first; i < min(first + 4u, p.y.count); i++) {
          y[i] = sign(x[i]) * max(abs(x[i]) - p.amount, 0.0);
        }
      })";
  }

  // Each invocation computes four elements.
  void forward(const OpCall& /*call*/, ShaderCall& dispatch) const override {
    dispatch.invocations[0] = (dispatch.invocations[0] + 3) / 4;
  }

 private:
  // --device cpu and --test-op run this.
  static Tensors reference(const OpCall& call, const Types& results) {
    const double amount = call.attrs.real("amount");
    std::vector<double> values = call.value(0).values<double>();
    for (double& value : values)
      value = std::copysign(std::max(std::abs(value) - amount, 0.0), value);
    return {Tensor::of(results[0].dims(), values).as(results[0].dtype)};
  }
};

}  // namespace

int main(int argc, char** argv) {
  Registry registry;
  registry.ops.add(definitionOf(std::make_shared<SoftShrink>()));
  return runMain(argc, argv, registry);
}
