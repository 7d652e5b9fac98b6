// Every spelling of these activations reduces to p(x) + q(x) * gate(r(x)) with polynomials p, q
// and r. So the nodes are evaluated symbolically and the normal form is compared, and neither
// operand order nor bracketing nor Mul-for-Div matters.
#include "common/spelled.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "eval/evaluator.hpp"
#include "ir/dtype.hpp"
#include "ops/facts.hpp"

namespace ceras::passes {
namespace {

using ops::Activation;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// The coefficients of 1, x, x^2 and x^3.
using Polynomial = std::array<double, 4>;

bool isConstant(const Polynomial& p) { return p == Polynomial{p[0]}; }

Polynomial combined(const Polynomial& a, const Polynomial& b, double factor) {
  return {a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]};
}

std::optional<Polynomial> multiplied(const Polynomial& a, const Polynomial& b) {
  Polynomial result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

struct Gate {
  enum Kind { None, Clamp, Sigmoid, Tanh, Erf, Softplus, TanhOfSoftplus };
  Kind kind = None;
  Polynomial argument{};
  double low = -kUnbounded;
  double high = kUnbounded;
};

/// plain(x) + factor(x) * gate
struct Form {
  Polynomial plain{};
  Polynomial factor{};
  Gate gate;

  static Form of(Gate gate) { return {{}, {1}, gate}; }
  static Form ofPolynomial(const Polynomial& p) { return {p, {}, {}}; }
  bool isPlain() const { return gate.kind == Gate::None; }
  bool isNumber() const { return isPlain() && isConstant(plain); }
  bool isOnly(Gate::Kind kind) const {
    return gate.kind == kind && plain == Polynomial{} && factor == Polynomial{1};
  }
};
using MaybeForm = std::optional<Form>;

MaybeForm sumOf(const Form& a, const Form& b, double sign) {
  if (!a.isPlain() && !b.isPlain()) return std::nullopt;
  return Form{combined(a.plain, b.plain, sign), combined(a.factor, b.factor, sign),
              (a.isPlain() ? b : a).gate};
}

MaybeForm productOf(const Form& a, const Form& b) {
  if (!b.isPlain()) return a.isPlain() ? productOf(b, a) : std::nullopt;
  const auto plain = multiplied(a.plain, b.plain);
  const auto factor = multiplied(a.factor, b.plain);
  if (!plain || !factor) return std::nullopt;
  return Form{*plain, *factor, a.gate};
}

MaybeForm clamped(const Form& x, double low, double high) {
  if (!x.isPlain() && !x.isOnly(Gate::Clamp)) return std::nullopt;
  Gate gate = x.isPlain() ? Gate{Gate::Clamp, x.plain} : x.gate;
  gate.low = std::min(std::max(gate.low, low), high);
  gate.high = std::min(std::max(gate.high, low), high);
  return Form::of(gate);
}

MaybeForm applyUnary(const Node& node, const Form& x) {
  if (ops::has(&node, OpDef::Alias)) return x;
  if (node.is("Neg")) return sumOf({}, x, -1);
  const Activation known = ops::activationOf(node).value_or(Activation());
  if (known.kind == Activation::Relu) return clamped(x, 0, kUnbounded);
  if (known.kind == Activation::Clip) return clamped(x, known.alpha, known.beta);
  if (known.kind == Activation::Tanh && x.isOnly(Gate::Softplus))
    return Form::of({Gate::TanhOfSoftplus, x.gate.argument});
  if (!x.isPlain()) return std::nullopt;
  switch (known.kind) {
    case Activation::HardSigmoid:
      return clamped(Form::ofPolynomial(combined({known.beta}, x.plain, known.alpha)), 0, 1);
    case Activation::Sigmoid: return Form::of({Gate::Sigmoid, x.plain});
    case Activation::Tanh: return Form::of({Gate::Tanh, x.plain});
    case Activation::Softplus: return Form::of({Gate::Softplus, x.plain});
    default: return node.is("Erf") ? MaybeForm(Form::of({Gate::Erf, x.plain})) : std::nullopt;
  }
}

MaybeForm applyBinary(const Node& node, const Form& a, const Form& b) {
  if (node.op()->has(OpDef::Sums)) return sumOf(a, b, ops::signOf(node, 1));
  if (node.op()->has(OpDef::Multiplies)) return productOf(a, b);
  if (!b.isNumber())
    return a.isNumber() && node.op()->has(OpDef::Commutative) ? applyBinary(node, b, a)
                                                              : std::nullopt;
  const double number = b.plain[0];
  if (const auto map = node.op()->affine ? node.op()->affine(0, number) : std::nullopt)
    return productOf(a, Form::ofPolynomial({map->scale}));
  if (node.is("Max")) return clamped(a, number, kUnbounded);
  if (node.is("Min")) return clamped(a, -kUnbounded, number);
  if (!node.is("Pow") || (number != 2 && number != 3)) return std::nullopt;
  const MaybeForm square = productOf(a, a);
  return number == 3 && square ? productOf(*square, a) : square;
}

bool isElementwise(const Node& node) { return node.op() && node.op()->has(OpDef::Elementwise); }

/// Evaluates values as functions of `x`, and remembers the nodes on the way.
class SymbolicRun {
 public:
  explicit SymbolicRun(const Value* x) : x_(x) {}

  MaybeForm formOf(const Value* value) {
    if (value == x_) return Form::ofPolynomial({0, 1});
    if (isComputable(value)) {
      const bool keepsRank = value->type().rank() <= std::max<int64_t>(x_->type().rank(), 0);
      const auto number = keepsRank ? scalarOf(value) : std::nullopt;
      return number ? MaybeForm(Form::ofPolynomial({*number})) : std::nullopt;
    }
    const Node* node = value->producer();
    if (!node || !isElementwise(*node) || nodes_.size() == kMostNodes) return std::nullopt;
    nodes_.push_back(node);
    const MaybeForm first = formOf(node->input(0));
    if (!first) return std::nullopt;
    if (node->inputs().size() == 1 || node->is("Clip")) return applyUnary(*node, *first);
    const MaybeForm second = node->inputs().size() == 2 ? formOf(node->input(1)) : std::nullopt;
    return second ? applyBinary(*node, *first, *second) : std::nullopt;
  }

  size_t size() const { return nodes_.size(); }

  /// Set if a value inside the activation is read outside it.
  std::optional<Refusal> leak() const {
    for (const Node* node : std::span(nodes_).subspan(1)) {
      for (const Use& use : node->output()->uses()) {
        if (std::find(nodes_.begin(), nodes_.end(), use.node) == nodes_.end())
          return alsoReadBy(node->output(), use);
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kMostNodes = 14;
  const Value* x_;
  std::vector<const Node*> nodes_;
};

/// Compares with the constants of a definition, which models hold rounded or typed to six digits.
class Classifier {
 public:
  explicit Classifier(DType dtype) : dtype_(dtype), tolerance_(std::max(epsilonOf(dtype), 4e-6)) {}

  Activation classify(const Form& form) const {
    const Polynomial& argument = form.gate.argument;
    const bool gated = form.plain == Polynomial{} && near(form.factor, {0, 1});
    if (form.gate.kind == Gate::Sigmoid && gated && argument == Polynomial{0, argument[1]}) {
      const auto alpha = static_cast<float>(argument[1]);
      const bool exact = dtype_ != DType::Float64 || (alpha == argument[1] && form.factor[1] == 1);
      return {exact && std::isfinite(alpha) ? Activation::Swish : Activation::None, alpha};
    }
    // The others have float32 parameters, and runtimes lack them in float64.
    if (dtype_ == DType::Float64) return {};
    if (form.gate.kind == Gate::Clamp) return classifyClamp(form);
    if (form.gate.kind == Gate::TanhOfSoftplus && gated && near(argument, {0, 1}))
      return {Activation::Mish};
    if (!near(form.plain, {0, 0.5}) || !near(form.factor, {0, 0.5})) return {};
    if (form.gate.kind == Gate::Erf && near(argument, {0, 1 / std::numbers::sqrt2}))
      return {Activation::Gelu};
    const double k = std::sqrt(2 / std::numbers::pi);
    if (form.gate.kind == Gate::Tanh && near(argument, {0, k, 0, k * 0.044715}))
      return {Activation::GeluTanh};
    return {};
  }

 private:
  bool near(double a, double b) const { return std::abs(a - b) <= tolerance_ * std::abs(b); }
  bool near(const Polynomial& a, const Polynomial& b) const {
    return std::equal(a.begin(), a.end(), b.begin(),
                      [&](double x, double y) { return near(x, y); });
  }

  Activation classifyClamp(const Form& form) const {
    const Gate& gate = form.gate;
    if (form.isOnly(Gate::Clamp) && gate.argument == Polynomial{0, 1}) {
      if (gate.low == 0 && gate.high == kUnbounded) return {Activation::Relu};
      return {Activation::Clip, static_cast<float>(gate.low), static_cast<float>(gate.high)};
    }
    // c * clamp(a * x + b) + d that runs from 0 to 1, by itself or times x.
    const size_t power = isConstant(form.factor) ? 0 : 1;
    const double c = form.factor[power];
    const double d = form.plain[power];
    const auto only = [&](double v) { return power == 0 ? Polynomial{v} : Polynomial{0, v}; };
    if (form.factor != only(c) || form.plain != only(d) ||
        gate.argument != Polynomial{gate.argument[0], gate.argument[1]} ||
        !near(c * gate.low, -d) || !near(c * gate.high + d, 1))
      return {};
    const double alpha = c * gate.argument[1];
    const double beta = c * gate.argument[0] + d;
    if (power == 0)
      return {Activation::HardSigmoid, static_cast<float>(alpha), static_cast<float>(beta)};
    return {near(alpha, 1.0 / 6) && near(beta, 0.5) ? Activation::HardSwish : Activation::None};
  }

  DType dtype_;
  double tolerance_;
};

bool isGate(const Node& node) {
  const Activation::Kind kind = ops::activationOf(node).value_or(Activation()).kind;
  return kind == Activation::Sigmoid || kind == Activation::Tanh ||
         kind == Activation::HardSigmoid || kind == Activation::Clip || kind == Activation::Relu ||
         node.is("Erf") || node.is("Min") || node.is("Max");
}

/// The gates within `depth` steps above `node`. There may be several, since x can be one's result.
void findGates(const Node* node, int depth, std::vector<const Node*>& gates) {
  if (!node || !isElementwise(*node) || node->inputs().size() > 3) return;
  if (isGate(*node)) return gates.push_back(node);
  for (const Value* input : node->inputs()) {
    if (input && depth > 0) findGates(input->producer(), depth - 1, gates);
  }
}

/// The values that x could be, those that make the largest activation first.
std::vector<const Value*> candidatesAbove(const Node& root) {
  constexpr size_t kLongestArgument = 7;
  std::vector<const Node*> gates;
  findGates(&root, 4, gates);
  std::vector<const Value*> candidates;
  for (const Node* node : gates) {
    for (size_t step = 0; step < kLongestArgument && node && isElementwise(*node); ++step) {
      const Value* x = node->input(isComputable(node->input(0)) && node->input(1) ? 1 : 0);
      if (std::find(candidates.begin(), candidates.end(), x) == candidates.end())
        candidates.push_back(x);
      node = x->producer();
    }
  }
  return {candidates.rbegin(), candidates.rend()};
}

}  // namespace

std::vector<std::string> spelledRoots() {
  return {"Mul", "Div", "Add", "Clip", "Relu", "Min", "Max"};
}

Rewrite recognizeActivation(const Node& root, bool (*wanted)(Activation::Kind)) {
  const DType dtype = root.output()->type().dtype;
  if (!isFloat(dtype)) return NoMatch();
  Rewrite answer = NoMatch();
  for (const Value* x : candidatesAbove(root)) {
    if (x->type().dtype != dtype) continue;
    SymbolicRun run(x);
    const MaybeForm form = run.formOf(root.output());
    const Activation activation =
        form && run.size() > 1 ? Classifier(dtype).classify(*form) : Activation();
    if (activation.kind == Activation::None || !wanted(activation.kind)) continue;
    if (const auto leak = run.leak()) {
      answer = *leak;
      continue;
    }
    Patch patch;
    patch.replace(root.output(), ops::addActivation(patch, activation, x, root.name()));
    return patch;
  }
  return answer;
}

}  // namespace ceras::passes
