#include "rules/operators.hpp"

#include "analysis/bodies.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "rules/interpreter.hpp"
#include "rules/json_source.hpp"
#include "rules/shader.hpp"
#include "support/files.hpp"
#include "support/json_tree.hpp"

namespace ceras::rules {
namespace {

/// A body means the same in every model, so it is always read in this opset.
constexpr int64_t kBodyOpset = kLastOpset;

/// Keeps the meaning that a layer has in kBodyOpset, where an older opset defines it otherwise.
void keepMeaning(GraphNode& node, const OpRegistry& builtins) {
  const OpDef* newest = builtins.find(node.type(), kBodyOpset);
  // The older Gemm is the newer one on matrices.
  if (!node.domain().empty() || node.op() == newest || node.is("Gemm")) return;
  if (node.is("Softmax") || node.is("LogSoftmax")) {  // The two definitions agree on the last axis.
    const int64_t last = node.input(0)->type().rank() - 1;
    const Attribute& axis = *node.attrs().find("axis");
    if (last >= 0 &&
        (axis.implied || axis.value == AttrValue(last) || axis.value == AttrValue(int64_t{-1})))
      return node.mutableAttrs().set("axis", last);
  }
  fail("its {} means something else in the model's opset; it needs opset {} or later", node.type(),
       newest->since);
}

struct Body {
  std::vector<std::string> inputs;
  std::vector<Expr> statements;
  Vocabulary vocabulary;

  /// With inputs typed as the call's operands.
  Graph instantiate(const OpCall& call, int64_t opset) const {
    Graph graph;
    Scope scope;
    for (const Attribute& attribute : call.attrs)
      scope[attribute.name] = Datum::ofAttribute(attribute.value);
    for (size_t i = 0; i < inputs.size(); ++i) {
      GraphValue* input = graph.addInput(inputs[i]);
      input->setType(call.type(i), isInteger(call.type(i).dtype) ? call.value(i) : Tensor());
      scope[inputs[i]] = Datum::ofValue(input);
    }
    const Vocabulary spoken{vocabulary.builtins, vocabulary.custom, opset};
    Interpreter interpreter(spoken, std::move(scope), &graph);
    for (const Value* input : graph.inputs()) interpreter.own(input);
    interpreter.build(statements);
    for (GraphNode& node : graph.nodes()) keepMeaning(node, *vocabulary.builtins);
    makeNamesUnique(graph);
    return graph;
  }
};

size_t countCalls(const Expr& expr, const std::string& type) {
  size_t count = expr.kind == Expr::Call && expr.text == type ? 1 : 0;
  for (const Expr& item : expr.items) count += countCalls(item, type);
  return count;
}

AttrValue readParameter(const Json& json) {
  if (json.isString()) return json.text();
  const auto narrowed = [](const Json& number) {
    return Tensor::scalar(DType::Float32, number.real()).values<float>()[0];
  };
  if (!json.isArray()) return narrowed(json);
  std::vector<float> list;
  for (const Json& item : json.array()) list.push_back(narrowed(item));
  return list;
}

JsonTree spellParameter(const AttrValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<float>(&value)) return shortest(*number);
  return jsonList(std::get<std::vector<float>>(value), shortest);
}

void defineByBody(CustomOperator& custom, const std::shared_ptr<const Body>& body) {
  custom.instantiate = [body](const OpCall& call, int64_t opset) {
    return body->instantiate(call, opset);
  };
  custom.op.infer = [body](const OpCall& call) -> Types {
    return {body->instantiate(call, kBodyOpset).outputs()[0]->type()};
  };
  custom.op.run = [body](const OpCall& call, const Types&) {
    const Graph graph = body->instantiate(call, kBodyOpset);
    Bindings bindings;
    for (size_t i = 0; i < graph.inputs().size(); ++i) bindings[graph.inputs()[i]] = call.value(i);
    Evaluation evaluation =
        evaluate(graph.outputs(), std::move(bindings), {.portable = call.portable});
    if (!evaluation.gaps.empty()) fail<Unsupported>("{}", evaluation.gaps[0].message);
    return evaluation.results;
  };
  custom.op.routes = [body](const OpCall& call, const Types&) {
    return analysis::routesThrough(body->instantiate(call, kBodyOpset));
  };
  custom.op.traitsOf = [body](const OpCall& call) {
    return analysis::traitsOf(body->instantiate(call, kBodyOpset));
  };
  custom.op.macsPerElement = [body](const OpCall& call, const Types& results) {
    const Graph graph = body->instantiate(call, kBodyOpset);
    double macs = 0;
    for (const GraphNode& node : graph.nodes()) macs += macsOf(node).value_or(0);
    return macs / static_cast<double>(std::max<int64_t>(product(results[0].dims()), 1));
  };
}

std::shared_ptr<const CustomOperator> readOperator(const Json& json, const std::string& path,
                                                   const Vocabulary& vocabulary) {
  json.allowKeys(
      {"name", "doc", "inputs", "params", "body", "wgsl", "wgsl_source", "dispatch", "shapes"});
  auto custom = std::make_shared<CustomOperator>();
  OpDef& op = custom->op;
  op.name = readTypeName(json.at("name"));
  op.domain = kCustomDomain;
  auto body = std::make_shared<Body>(Body{readLines(json.at("inputs")), {}, vocabulary});
  if (body->inputs.empty()) fail("it needs an input");
  for (const std::string& input : body->inputs) op.operands.push_back(ops::operand(input));
  std::vector<std::string> names = body->inputs;
  JsonTree parameters;
  ifPresent(json, "params", [&](const Json& params) {
    for (const auto& [name, value] : params.object()) {
      if (name.starts_with("activation")) fail("the name '{}' is reserved", name);
      op.attrs.push_back({name, readParameter(value)});
      addKey(parameters, name, spellParameter(op.attrs.back().value));
      names.push_back(name);
    }
  });
  if (std::set(names.begin(), names.end()).size() != names.size())
    fail("two of its inputs or params share a name");
  inKey("body", [&] {
    body->statements = readStatements(json.at("body"));
    for (const Expr& statement : body->statements) validate(statement, vocabulary, names);
  });
  defineByBody(*custom, body);
  readShader(json, path, vocabulary, *custom);

  JsonTree spelled{{"name", op.name}, {"inputs", body->inputs}};
  addIfAny(spelled, {{"params", parameters}, {"body", readLines(json.at("body"))}});
  custom->meaning = jsonLine(spelled);
  addShader(spelled, json, *custom);
  custom->json = jsonLine(spelled);
  for (const auto& earlier : vocabulary.custom) {
    size_t calls = 0;
    for (const Expr& statement : body->statements) calls += countCalls(statement, earlier->op.name);
    if (calls > 0) custom->needs.push_back(earlier);
    custom->bodies += calls * earlier->bodies;
  }
  constexpr size_t kMostBodies = 200;
  if (custom->bodies > kMostBodies)
    fail("it expands to more than {} calls of other custom operators", kMostBodies);
  return custom;
}

}  // namespace

void readOperators(const Json& json, const std::string& path, const OpRegistry& builtins,
                   CustomOperators& known) {
  CustomOperators earlier;  // A body may use those before it in the same list.
  forEachItem(json, "operators", "operator", [&](const Json& item) {
    constexpr size_t kMostOperators = 256;
    if (earlier.size() == kMostOperators) fail("a file holds at most {} operators", kMostOperators);
    earlier.push_back(readOperator(item, path, {&builtins, earlier, kBodyOpset}));
    const auto twin = std::find_if(known.begin(), known.end(), [&](const auto& other) {
      return other->op.name == earlier.back()->op.name;
    });
    if (twin == known.end()) return known.push_back(earlier.back());
    if ((*twin)->meaning != earlier.back()->meaning) fail("it is defined twice, in different ways");
    earlier.back() = *twin;
  });
}

void loadOperators(const std::string& path, const OpRegistry& builtins, CustomOperators& known) {
  const auto file = InputFile::open(path);
  withContext([&] { return path; },
              [&] {
                const Json root = Json::parse(file->text());
                checkFileKeys(root, {"operators"});
                root.at("operators");
                readOperators(root, path, builtins, known);
              });
}

}  // namespace ceras::rules
