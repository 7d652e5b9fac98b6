#include "rules/shader.hpp"

#include <cmath>

#include "ops/shader.hpp"
#include "rules/json_source.hpp"
#include "support/files.hpp"
#include "support/json_tree.hpp"
#include "support/saved_text.hpp"

namespace ceras::rules {
namespace {

std::vector<ShapePattern> readShapes(const Json& json, const OpDef& op) {
  std::vector<std::string> names;
  names.reserve(op.operands.size());
  for (const OperandSpec& operand : op.operands) names.push_back(operand.name);
  json.allowKeys(names);
  std::vector<ShapePattern> patterns;
  for (const std::string& name : names) {
    ShapePattern& pattern = patterns.emplace_back();
    for (const Json& dim : json.at(name).array()) {
      pattern.push_back(dim.isString() ? dim.text() : std::to_string(dim.integer()));
      const bool wrong = dim.isString() ? pattern.back().empty() || fixedSize(pattern.back())
                                        : !fixedSize(pattern.back());
      if (wrong || (pattern.size() > 1 && pattern.back() == kLeadingAxes))
        fail("'{}' must list names and positive numbers, perhaps after \"...\"", name);
    }
  }
  return patterns;
}

bool fitsShapes(const std::vector<ShapePattern>& patterns, const OpCall& call) {
  std::map<std::string, Ints> bound;
  for (size_t i = 0; i < patterns.size(); ++i) {
    const Ints dims = call.type(i).dims();
    auto next = dims.begin();
    for (const std::string& name : patterns[i]) {
      const int64_t count =
          name == kLeadingAxes ? std::ssize(dims) - std::ssize(patterns[i]) + 1 : 1;
      if (count < 0 || count > dims.end() - next) return false;
      const Ints found(next, next + count);
      const auto fixed = fixedSize(name);
      if (bound.try_emplace(name, fixed ? Ints{*fixed} : found).first->second != found)
        return false;
      next += count;
    }
    if (next != dims.end()) return false;
  }
  return true;
}

Ints invocationsOf(const std::string& expression, const Vocabulary& vocabulary,
                   const std::vector<OperandSpec>& operands, const OpCall& call,
                   const TensorType& result) {
  Graph graph;
  Scope scope;
  const auto name = [&](const std::string& key, const TensorType& type) {
    GraphValue* value = graph.addInput(key);
    value->setType(type);
    scope[key] = Datum::ofValue(value);
  };
  name("output", result);
  for (const Attribute& attribute : call.attrs)
    scope[attribute.name] = Datum::ofAttribute(attribute.value);
  for (size_t i = 0; i < operands.size(); ++i) name(operands[i].name, call.type(i));
  std::vector<std::string> names;
  for (const auto& entry : scope) names.push_back(entry.first);
  const Expr expr = parseStatement(expression);
  validate(expr, vocabulary, names);
  const Datum datum = Interpreter(vocabulary, std::move(scope)).evaluate(expr);
  Ints counts;
  for (const Datum& item : datum.kind == Datum::List ? datum.items : std::vector{datum})
    counts.push_back(Datum::ofNumber(std::ceil(item.real())).integer());
  return counts;
}

}  // namespace

void readShader(const Json& json, const std::string& path, const Vocabulary& vocabulary,
                CustomOperator& custom) {
  custom.shapes.assign(custom.op.operands.size(), {std::string(kLeadingAxes)});
  ifPresent(json, "shapes",
            [&](const Json& shapes) { custom.shapes = readShapes(shapes, custom.op); });
  if (!json.find("wgsl")) return;
  std::string name = json.at("wgsl").text();
  std::string problem;
  if (const auto source = json.find("wgsl_source")) {
    custom.shaderSource = join(readLines(*source), "\n");
  } else {
    try {
      name = pathBeside(path, name, "shader's");
      custom.shaderSource = utf8Of(InputFile::open(name)->text());
      custom.shaderPath = name;
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  const std::string dispatch = json.find("dispatch") ? json.at("dispatch").text() : "";
  custom.op.shader = [=, source = custom.shaderSource, shapes = custom.shapes,
                      operands = custom.op.operands,
                      specs = custom.op.attrs](const OpCall& call, const Types& results) {
    if (!problem.empty()) fail("{}", problem);
    if (!fitsShapes(shapes, call)) {
      std::vector<std::string> types;
      types.reserve(call.operands.size());
      for (const Operand& operand : call.operands) types.push_back(listText(operand.type.dims()));
      fail("its shader is not declared for inputs of {}; the operator's 'shapes' must allow them",
           join(types, ", "));
    }
    for (const AttrSpec& spec : specs) {
      const auto* list = std::get_if<std::vector<float>>(&spec.value);
      if (list && call.attrs.reals(spec.name).size() != list->size())
        fail("its shader takes {} for '{}'", counted(list->size(), "number"), spec.name);
      if (std::holds_alternative<std::string>(spec.value) &&
          call.attrs.find(spec.name)->value != spec.value)
        fail("a shader is given no text, so '{}' must keep its default", spec.name);
    }
    ShaderCall shader = ops::defaultShaderCall(specs, call, results);
    shader.name = name;
    shader.source = source;
    if (!dispatch.empty())
      shader.invocations = inKey("dispatch", [&] {
        return invocationsOf(dispatch, vocabulary, operands, call, results[0]);
      });
    return shader;
  };
}

void addShader(JsonTree& keys, const Json& json, const CustomOperator& custom) {
  for (const char* key : {"wgsl", "dispatch"})
    ifPresent(json, key, [&](const Json& text) { keys[key] = text.text(); });
  for (size_t i = 0; json.find("shapes") && i < custom.shapes.size(); ++i) {
    keys["shapes"][custom.op.operands[i].name] =
        jsonList(custom.shapes[i], [](const std::string& axis) {
          return fixedSize(axis) ? JsonTree(*fixedSize(axis)) : JsonTree(axis);
        });
  }
  addIfAny(keys, {{"wgsl_source", custom.shaderSource}});
}

}  // namespace ceras::rules
