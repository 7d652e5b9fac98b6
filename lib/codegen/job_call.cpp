#include "codegen/job_call.hpp"

#include "codegen/spelling.hpp"
#include "support/text.hpp"

namespace ceras::cpp {
namespace {

std::string attributeOf(const Attribute& attribute) {
  std::vector<std::string> numbers;
  std::string text;
  std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_arithmetic_v<T>) {
          numbers.push_back(numberOf(static_cast<double>(value)));
        } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, std::vector<float>>) {
          for (const auto item : value) numbers.push_back(numberOf(static_cast<double>(item)));
        } else if constexpr (std::is_same_v<T, std::string>) {
          text = ", " + literalOf(value);
        }
      },
      attribute.value);
  return fmt::format("{{{}, {{{}}}{}}}", literalOf(attribute.name), join(numbers, ", "), text);
}

/// The result of an earlier operation lies nowhere, and so has no gaps.
std::string layoutFor(const plan::Circuit::Call& call, const plan::Array& x, bool isStored = true) {
  return layoutOf(x, call.channelsLast, isStored && !x.isDense(call.orderOf(x)));
}

}  // namespace

std::string statementOf(const JobCall& job,
                        const std::function<std::string(const plan::Array&)>& addressOf) {
  const auto& circuit = std::get<plan::Circuit>(job.step.work);
  const plan::Circuit::Call& call = circuit.call;
  checkGlobalName(call.function, "the target's call", "function");
  std::vector<std::string> operations;
  for (const plan::Circuit::Operation& operation : circuit.operations) {
    std::vector<std::string> operands;
    operands.reserve(operation.operands.size());
    for (const auto& [x, source] : operation.operands) {
      operands.push_back(x ? fmt::format("{{{}, {}, {}, {}}}",
                                         source < 0 ? addressOf(x) : "nullptr",
                                         layoutFor(call, x, source < 0), x.isConstant(), source)
                           : "Operand()");
    }
    std::vector<std::string> attributes;
    for (const Attribute& attribute : operation.attrs) attributes.push_back(attributeOf(attribute));
    operations.push_back(fmt::format("{{{}, {},\n        {{{}}},\n        {{{}}}}}",
                                     literalOf(operation.layer), literalOf(operation.type),
                                     join(operands, ",\n         "),
                                     join(attributes, ",\n         ")));
  }
  std::vector<std::string> results;
  for (const plan::Array& y : job.step.outputs)
    results.push_back(fmt::format("{{{}, {}, {}}}", addressOf(y), layoutFor(call, y),
                                  static_cast<bool>(job.caches.invalidated[results.size()])));
  std::vector<std::string> written;
  written.reserve(job.caches.flushed.size());
  for (const plan::Extent& lines : job.caches.flushed)
    written.push_back(fmt::format("{{s.jobArena + {}, {}}}", lines.first, lines.end - lines.first));
  return fmt::format(
      "  perform(Job{{\n      {{{0}}},\n      {{{1}}},\n      {2}, s, {3}, {4}, {{{5}}},"
      " /*after=*/{6}, /*keepsWeights=*/{7}, /*cpuWrote=*/{{{8}}}}},\n"
      "      phase, {{::{9}_set_up, ::{9}, ::{9}_wait}});\n",
      join(operations, ",\n       "), join(results, ", "), job.reference, job.index, job.count,
      join(Ints(call.origin.begin(), call.origin.end()), ", "), job.after, call.keepsWeights,
      join(written, ", "), call.function);
}

}  // namespace ceras::cpp
