#include "codegen/layers.hpp"

#include <utility>

#include "codegen/calls.hpp"
#include "codegen/spelling.hpp"
#include "ir/dtype.hpp"
#include "schedule/assign.hpp"
#include "support/text.hpp"

namespace ceras::cpp {
namespace {

using plan::Array;
using plan::Buffer;
using plan::Step;

/// `head`, the items and `tail`, in lines of about 100 columns.
std::string wrapped(std::string head, const std::vector<std::string>& items,
                    std::string_view tail) {
  size_t lineStart = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0 && head.size() - lineStart + items[i].size() > 95) {
      lineStart = head.size() + 2;
      head += ",\n      ";
    } else if (i > 0) {
      head += ", ";
    }
    head += items[i];
  }
  return head.append(tail);
}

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

class LayerPrinter {
 public:
  LayerPrinter(const plan::Plan& plan, const std::set<std::string>& watched)
      : plan_(plan), watched_(watched), arena_(plan) {
    for (const Step& step : plan.steps)
      jobCount_ += std::holds_alternative<plan::Circuit>(step.work) ? 1 : 0;
  }

  LayerCode print() {
    code_.arenaBytes = arena_.bytes;
    size_t first = 0;
    for (const plan::Layer& layer : plan_.layers) {
      withContext([&] { return layer.describe(); },
                  [&] { printLayer(layer, std::exchange(first, layer.end)); });
      showResults(layer);
    }
    if (first < plan_.steps.size()) {
      define("// Puts the outputs in row-major order.", "writeOutputs",
             statements(first, plan_.steps.size()));
      code_.calls += "  writeOutputs(s);\n";
    }
    return std::move(code_);
  }

 private:
  void printLayer(const plan::Layer& layer, size_t first) {
    if (first == layer.end && layer.unit == schedule::kTiling) return;
    const std::string function = identifiers_.make("layer", layer.name);
    std::vector<std::string> types;
    for (const plan::Port& result : layer.results) types.push_back(result.array.type().str());
    const std::string title = fmt::format("{}: {} to {}", literalOf(layer.name),
                                          literalOf(layer.type), join(types, ", "));
    const auto* circuit =
        first < layer.end ? std::get_if<plan::Circuit>(&plan_.steps[layer.end - 1].work) : nullptr;
    std::string body = statements(first, circuit ? layer.end - 1 - circuit->standIn : layer.end);
    if (circuit) body += printJob(*circuit, layer);
    define("// " + title + (body.empty() ? ". Its readers find it in place." : ""), function, body);
    code_.calls += fmt::format("  {}(s);\n", function);
  }

  /// Returns the statement that performs it.
  std::string printJob(const plan::Circuit& circuit, const plan::Layer& layer) {
    const plan::Circuit::Call& call = circuit.call;
    std::string reference = "nullptr";
    if (circuit.standIn > 0) {
      reference = identifiers_.make("reference", layer.name);
      define("// What Job::runOnCpu does for the job below.", reference,
             statements(layer.end - 1 - circuit.standIn, layer.end - 1));
    }
    const std::string function = fmt::format("job{}", jobs_);
    define("// The job of the layer below.", function,
           driverCall(circuit, plan_.steps[layer.end - 1].outputs, reference));
    ++jobs_;
    code_.drivers[call.function].insert(layer.type + (call.channelsLast ? ", nhwc" : "") +
                                        (call.isTile ? ", tiled" : ""));
    code_.jobCalls += fmt::format("  {}(s);\n", function);
    return fmt::format("  {}(s);\n", function);
  }

  /// A layer with no result has left it to the next one's kernel.
  void showResults(const plan::Layer& layer) {
    unseen_ += fmt::format("{}'{}'", unseen_.empty() ? "" : " with ", printable(layer.name));
    for (const plan::Port& result : layer.results) {
      const Buffer::Kind kind = result.array.buffer->kind;
      if (!watched_.contains(result.name) || (kind != Buffer::Scratch && kind != Buffer::Output))
        continue;
      code_.calls +=
          fmt::format("  s.show({}, {});\n", code_.shown.size(), addressOf(result.array));
      code_.shown.emplace_back(unseen_, result);
    }
    if (!layer.results.empty()) unseen_.clear();
  }

  void define(const std::string& comment, const std::string& name, const std::string& body) {
    code_.functions +=
        body.empty() ? fmt::format("{}\nvoid {}(const State& /*s*/) {{}}\n\n", comment, name)
                     : fmt::format("{}\nvoid {}(const State& s) {{\n{}}}\n\n", comment, name, body);
  }

  std::string statements(size_t first, size_t end) {
    std::string text;
    for (size_t i = first; i < end; ++i) {
      const Step& step = plan_.steps[i];
      const KernelCall call = kernelCallOf(step.work);
      code_.sources.emplace(call.source);
      const std::string work = end - first > 1 ? fmt::format("work{}", i - first + 1) : "work";
      std::vector<std::string> arguments{"s.context", work};
      for (const Array& x : step.inputs) arguments.push_back(addressOf(x));
      arguments.push_back(addressOf(step.outputs[0]));
      text += wrapped(fmt::format("  static constexpr {} {}{{", call.kernel, work), call.fields,
                      "};\n");
      text += wrapped(
          fmt::format("  {}(", lowered(call.kernel.substr(0, 1)).append(call.kernel.substr(1))),
          arguments, ");\n");
    }
    return text;
  }

  std::string driverCall(const plan::Circuit& circuit, const plan::Arrays& outputs,
                         const std::string& reference) {
    const plan::Circuit::Call& call = circuit.call;
    checkGlobalName(call.function, "the target's call", "function");
    std::vector<std::string> operations;
    for (const plan::Circuit::Operation& operation : circuit.operations) {
      std::vector<std::string> operands;
      for (const auto& [x, source] : operation.operands) {
        operands.push_back(x ? fmt::format("{{{}, {}, {}, {}}}",
                                           source < 0 ? addressOf(x, true) : "nullptr",
                                           layoutOf(x, call.channelsLast), x.isConstant(), source)
                             : "Operand()");
      }
      std::vector<std::string> attributes;
      for (const Attribute& attribute : operation.attrs)
        attributes.push_back(attributeOf(attribute));
      operations.push_back(fmt::format("{{{}, {},\n        {{{}}},\n        {{{}}}}}",
                                       literalOf(operation.layer), literalOf(operation.type),
                                       join(operands, ",\n         "),
                                       join(attributes, ",\n         ")));
    }
    std::vector<std::string> results;
    int64_t bytes = 0;
    for (const Array& y : outputs) {
      results.push_back(fmt::format("{{{}, {}}}", addressOf(y), layoutOf(y, call.channelsLast)));
      bytes += byteSize(y.dtype(), y.size());
    }
    code_.jobResultBytes = std::max(code_.jobResultBytes, bytes);
    return fmt::format(
        "  perform(Job{{\n      {{{0}}},\n      {{{1}}},\n      {2}, s, {3}, {4}, {{{5}}}}},\n"
        "      ::{6}, ::{6}_set_up);\n",
        join(operations, ",\n       "), join(results, ", "), reference, jobs_, jobCount_,
        join(Ints(call.origin.begin(), call.origin.end()), ", "), call.function);
  }

  std::string addressOf(const Array& x, bool forDriver = false) {
    if (!x) return "nullptr";
    code_.usesFloat64 = code_.usesFloat64 || x.dtype() == DType::Float64;
    const Buffer& buffer = *x.buffer;
    const auto at = [&](const std::string& base, int64_t start) {
      const int64_t offset = start + x.byteOffset();
      return offset == 0 ? base : fmt::format("{} + {}", base, offset);
    };
    switch (buffer.kind) {
      case Buffer::Input: return at(fmt::format("s.input({})", buffer.port), 0);
      case Buffer::Output: return at(fmt::format("s.output({})", buffer.port), 0);
      case Buffer::Scratch: return at("s.arena", arena_.offsets.at(&buffer));
      case Buffer::Constant: break;
    }
    return at(forDriver ? "s.jobWeights" : "s.weights",
              (forDriver ? code_.jobWeights : code_.weights).addOnce(buffer.elements));
  }

  const plan::Plan& plan_;
  const std::set<std::string>& watched_;
  plan::Arena arena_;
  LayerCode code_;
  Identifiers identifiers_;
  size_t jobs_ = 0;
  size_t jobCount_ = 0;
  std::string unseen_;
};

}  // namespace

LayerCode printLayers(const plan::Plan& plan, const std::set<std::string>& watched) {
  return LayerPrinter(plan, watched).print();
}

}  // namespace ceras::cpp
