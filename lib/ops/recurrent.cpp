// RNN, GRU and LSTM with their usual activations, unrolled over the sequence.
//
// Each state is [hidden, batch], so the weights are the left factor of every product. That one is
// read where it lies, where a right factor would be packed again for each step.
#include "ops/common.hpp"

namespace ceras::ops {
namespace {

using kernels::Activation;
using kernels::Binary;

enum OperandIndex { kX, kW, kR, kBias, kLengths, kFirstH, kFirstC, kPeepholes };
/// The value is the number of gates.
enum class Cell { Rnn = 1, Gru = 3, Lstm = 4 };

int64_t directionsOf(const Attrs& attrs) {
  return attrs.text("direction") == "bidirectional" ? 2 : 1;
}
bool isBatchFirst(const OpCall& call) { return call.attrs.integer("layout") != 0; }

Types inferRecurrent(const OpCall& call, Cell cell) {
  const auto expect = [&](size_t index, std::string_view name, const Shape& shape) {
    if (call.has(index) && contradicts(call.type(index), {call.type(index).dtype, shape}))
      fail("{} is {}, and should be {}", name, call.type(index).str(),
           TensorType{call.type(index).dtype, shape}.str());
  };
  expectRank(call, kX, 3, "the input");
  const TensorType& x = call.type(kX);
  const bool batchFirst = isBatchFirst(call);
  const Dim steps = x.dim(batchFirst ? 1 : 0);
  const Dim batch = x.dim(batchFirst ? 0 : 1);
  const Dim directions = directionsOf(call.attrs);
  const Dim hidden =
      call.attrs.has("hidden_size") ? Dim(call.attrs.integer("hidden_size")) : call.type(kR).dim(2);
  const auto times = [&](int64_t count) {
    return hidden.known() ? Dim(checkedMul(count, hidden.value())) : Dim();
  };
  const auto gates = static_cast<int64_t>(cell);
  const Shape state =
      batchFirst ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  expect(kW, "W", {directions, times(gates), x.dim(2)});
  expect(kR, "R", {directions, times(gates), hidden});
  expect(kBias, "B", {directions, times(2 * gates)});
  expect(kLengths, "sequence_lens", {batch});
  expect(kFirstH, "initial_h", state);
  expect(kFirstC, "initial_c", state);
  expect(kPeepholes, "P", {directions, times(3)});
  return {{x.dtype, batchFirst ? Shape{batch, steps, directions, hidden}
                               : Shape{steps, directions, batch, hidden}},
          {x.dtype, state},
          {x.dtype, state}};
}

/// One direction of one layer.
class Recurrence {
 public:
  Recurrence(const CallSite& site, Cell cell, int64_t direction)
      : site_(site),
        build_(site.build),
        cell_(cell),
        direction_(direction),
        size_(site.operands[kR].shape[2]),
        r_(own(kR, {gateRows(), size_})) {
    const Array x =
        site.floats(kX).transposed(isBatchFirst(site.call) ? Ints{2, 1, 0} : Ints{2, 0, 1});
    batch_ = x.shape[2];
    inputs_ = build_.matmul(own(kW, {gateRows(), x.shape[0]}),
                            build_.reshape(x, {x.shape[0], x.shape[1] * batch_}));
    const Array bias = own(kBias, {2 * gateRows(), 1});
    inputs_ = add(inputs_, bias ? bias.sliced(0, 0, gateRows()) : bias);
    if (bias) rBias_ = bias.sliced(0, gateRows(), gateRows());
    peepholes_ = own(kPeepholes, {3 * size_, 1});
    h = firstState(kFirstH);
    c = firstState(kFirstC);
  }

  /// Returns the output at `time`. Past its length, a sample keeps its state and gives zeros.
  Array step(int64_t time) {
    const Array x = inputs_.sliced(1, time * batch_, batch_);
    const Arrays before{h, c};
    switch (cell_) {
      case Cell::Rnn: h = tanh(add(x, recurrent(h, 0, 1))); break;
      case Cell::Gru: stepGru(x); break;
      case Cell::Lstm: stepLstm(x); break;
    }
    if (!site_.call.has(kLengths)) return h;
    const Array left = build_.binary(Binary::Sub, site_.operand(kLengths, h.dtype()),
                                     number(static_cast<double>(time)));
    const Array running = build_.activate(left, {Activation::Relu});
    h = build_.choose(running, h, before[0]);
    if (cell_ == Cell::Lstm) c = build_.choose(running, c, before[1]);
    return build_.choose(running, h, number(0));
  }

  Array h;
  Array c;

 private:
  int64_t gateRows() const { return static_cast<int64_t>(cell_) * size_; }
  Array number(double value) const { return Array::scalar(r_.dtype(), value); }
  /// `b` may be omitted.
  Array add(const Array& a, const Array& b) const {
    return b ? build_.binary(Binary::Add, a, b) : a;
  }
  Array multiply(const Array& a, const Array& b) const { return build_.binary(Binary::Mul, a, b); }
  Array sigmoid(const Array& x) const { return build_.activate(x, {Activation::Sigmoid}); }
  Array tanh(const Array& x) const { return build_.activate(x, {Activation::Tanh}); }
  Array gates(const Array& all, int64_t first, int64_t count = 1) const {
    return all ? all.sliced(0, first * size_, count * size_) : all;
  }
  Array recurrent(const Array& state, int64_t first, int64_t count) const {
    return add(build_.matmul(gates(r_, first, count), state), gates(rBias_, first, count));
  }

  /// This direction's part of an operand, which may be omitted.
  Array own(size_t index, const Ints& shape) const {
    return site_.call.has(index)
               ? build_.reshape(site_.floats(index).sliced(0, direction_, 1), shape)
               : Array();
  }
  Array firstState(size_t index) const {
    if (!site_.call.has(index)) return number(0).expanded({size_, batch_});
    const Array part = site_.floats(index).sliced(isBatchFirst(site_.call) ? 1 : 0, direction_, 1);
    return build_.reshape(part, {batch_, size_}).transposed({1, 0});
  }

  /// The gates are in the order update, reset, candidate.
  void stepGru(const Array& x) {
    const Array both = sigmoid(add(gates(x, 0, 2), recurrent(h, 0, 2)));
    const Array past = site_.call.attrs.integer("linear_before_reset") != 0
                           ? multiply(gates(both, 1), recurrent(h, 2, 1))
                           : recurrent(multiply(gates(both, 1), h), 2, 1);
    const Array candidate = tanh(add(gates(x, 2), past));
    h = add(candidate, multiply(gates(both, 0), build_.binary(Binary::Sub, h, candidate)));
  }

  /// The gates are in the order input, output, forget, candidate.
  void stepLstm(const Array& x) {
    const Array sums = add(x, recurrent(h, 0, 4));
    const auto gate = [&](int64_t index) {
      return sigmoid(
          add(gates(sums, index), peepholes_ ? multiply(gates(peepholes_, index), c) : Array()));
    };
    const Array kept = multiply(gate(2), c);
    const Array input = gate(0);
    c = add(kept, multiply(input, tanh(gates(sums, 3))));
    const Array output = gate(1);
    h = multiply(output, tanh(c));
  }

  const CallSite& site_;
  plan::Builder& build_;
  Cell cell_;
  int64_t direction_;
  int64_t size_;
  int64_t batch_ = 0;
  Array r_;
  Array rBias_;
  Array peepholes_;
  /// What the input adds to the gates, as [gate row, time and batch].
  Array inputs_;
};

Arrays lowerRecurrent(const CallSite& site, Cell cell) {
  const bool batchFirst = isBatchFirst(site.call);
  if (site.operands[kX].size() == 0) fail<Unsupported>("there is no kernel for an empty sequence");
  const int64_t steps = site.operands[kX].shape[batchFirst ? 1 : 0];
  std::vector<std::vector<plan::Builder::Piece>> pieces(3);
  for (int64_t direction = 0; direction < directionsOf(site.call.attrs); ++direction) {
    // Every result is laid out as [time, direction, batch, hidden], and the last two have one time.
    const auto put = [&](size_t result, const Array& state, int64_t time) {
      const Array rows =
          site.build.reshape(state.transposed({1, 0}), {1, 1, state.shape[1], state.shape[0]});
      pieces[result].push_back({rows, {time, direction, 0, 0}});
    };
    Recurrence recurrence(site, cell, direction);
    const bool backwards = direction == 1 || site.call.attrs.text("direction") == "reverse";
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t time = backwards ? steps - 1 - i : i;
      put(0, recurrence.step(time), time);
    }
    put(1, recurrence.h, 0);
    if (cell == Cell::Lstm) put(2, recurrence.c, 0);
  }
  Arrays results;
  for (size_t i = 0; i < site.results.size(); ++i) {
    const Ints& part = pieces[i][0].x.shape;
    Array all = site.build.assemble(
        {i == 0 ? steps : 1, directionsOf(site.call.attrs), part[2], part[3]}, pieces[i]);
    if (batchFirst) all = all.transposed({2, 0, 1, 3});
    results.push_back(
        site.build.reshape(site.build.cast(all, site.results[i].dtype), site.results[i].dims()));
  }
  return results;
}

/// `own` are the attributes that only this cell has.
OpDef defineRecurrent(std::string name, Cell cell, const std::vector<std::string>& activations,
                      std::vector<AttrSpec> own) {
  constexpr auto kSame = OperandSpec::Same;
  OpDef op{.name = std::move(name),
           .operands = {operand("x"), operand("W", kSame), operand("R", kSame),
                        optionalOperand("B", kSame),
                        optionalOperand("sequence_lens", OperandSpec::Index),
                        optionalOperand("initial_h", kSame)},
           .attrs = std::move(own),
           .maxOutputs = cell == Cell::Lstm ? 3U : 2U,
           .infer = [=](const OpCall& call) { return inferRecurrent(call, cell); },
           .run = Lowered{[=](const CallSite& site) { return lowerRecurrent(site, cell); }},
           .macsPerElement =
               [=](const OpCall& call, const Types&) {
                 return static_cast<double>(cell) *
                        static_cast<double>(call.type(kW).dims()[2] + call.type(kR).dims()[2]);
               }};
  if (cell == Cell::Lstm)
    op.operands.insert(op.operands.end(),
                       {optionalOperand("initial_c", kSame), optionalOperand("P", kSame)});
  op.attrs.insert(op.attrs.end(),
                  {textAttr("direction", "forward"), optionalAttr("hidden_size", int64_t{0}),
                   intAttr("layout", 0, 14), optionalAttr("activations", activations)});
  op.accepts = [=](const Attrs& attrs) {
    const std::string& direction = attrs.text("direction");
    const Attribute* given = attrs.find("activations");
    const auto& names = given ? std::get<std::vector<std::string>>(given->value) : activations;
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i] != activations[i % activations.size()]) return false;
    }
    return (!attrs.has("input_forget") || attrs.integer("input_forget") == 0) &&
           (direction == "forward" || direction == "reverse" || direction == "bidirectional");
  };
  return op;
}

}  // namespace

void addRecurrent(OpRegistry& registry) {
  registry.add(defineRecurrent("RNN", Cell::Rnn, {"Tanh"}, {}));
  registry.add(
      defineRecurrent("GRU", Cell::Gru, {"Sigmoid", "Tanh"}, {intAttr("linear_before_reset", 0)}));
  registry.add(defineRecurrent("LSTM", Cell::Lstm, {"Sigmoid", "Tanh", "Tanh"},
                               {intAttr("input_forget", 0)}));
}

}  // namespace ceras::ops
