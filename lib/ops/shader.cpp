#include "ops/shader.hpp"

#include "ceras/shader.hpp"
#include "ops/common.hpp"

namespace ceras {
namespace {

std::vector<float> numbersIn(const AttrValue& value) {
  if (const auto* real = std::get_if<float>(&value)) return {*real};
  if (const auto* integer = std::get_if<int64_t>(&value)) return {static_cast<float>(*integer)};
  if (const auto* reals = std::get_if<std::vector<float>>(&value)) return *reals;
  const auto* integers = std::get_if<Ints>(&value);
  return integers ? Tensor::ofInts(*integers).values<float>() : std::vector<float>();
}

}  // namespace

ShaderCall ops::defaultShaderCall(const std::vector<AttrSpec>& specs, const OpCall& call,
                                  const Types& results) {
  ShaderCall shader{.invocations = {product(results[0].dims())}};
  for (const AttrSpec& spec : specs) {
    const Attribute* given = call.attrs.find(spec.name);
    const std::vector<float> numbers = numbersIn(given ? given->value : spec.value);
    shader.parameters.insert(shader.parameters.end(), numbers.begin(), numbers.end());
  }
  return shader;
}

OpDef definitionOf(std::shared_ptr<const ShaderOperator> op) {
  OpDef definition = op->schema();
  definition.infer = [op](const OpCall& call) { return op->shapes(call); };
  definition.shader = [op = std::move(op), name = definition.name, specs = definition.attrs](
                          const OpCall& call, const Types& results) {
    ShaderCall shader = ops::defaultShaderCall(specs, call, results);
    shader.name = name;
    shader.source = op->source();
    op->forward(call, shader);
    return shader;
  };
  return definition;
}

}  // namespace ceras
