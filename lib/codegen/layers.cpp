#include "codegen/layers.hpp"

#include <utility>

#include "codegen/calls.hpp"
#include "codegen/spelling.hpp"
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
  explicit LayerPrinter(const plan::Plan& plan) : plan_(plan), arena_(plan) {}

  LayerCode print() {
    code_.arenaBytes = arena_.bytes;
    size_t first = 0;
    for (const plan::Layer& layer : plan_.layers) {
      withContext([&] { return layer.describe(); },
                  [&] { printLayer(layer, std::exchange(first, layer.end)); });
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
    const std::string function = identifiers_.make("layer", layer.name);
    std::vector<std::string> types;
    for (const plan::Port& result : layer.results) types.push_back(result.array.type().str());
    const std::string title = fmt::format("{}: {} to {}", literalOf(layer.name),
                                          literalOf(layer.type), join(types, ", "));
    const auto* circuit =
        first < layer.end ? std::get_if<plan::Circuit>(&plan_.steps[layer.end - 1].work) : nullptr;
    std::string body = statements(first, circuit ? layer.end - 1 - circuit->standIn : layer.end);
    if (circuit) {
      const std::string reference = identifiers_.make("reference", layer.name);
      define("// What Job::runOnCpu does for the layer below.", reference,
             statements(layer.end - 1 - circuit->standIn, layer.end - 1));
      body += driverCall(*circuit, plan_.steps[layer.end - 1].outputs, reference);
      code_.drivers[circuit->call].insert(layer.type);
    }
    define("// " + title + (body.empty() ? ". Its readers find it in place." : ""), function, body);
    code_.calls += fmt::format("  {}(s);\n", function);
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
    checkFunctionName(circuit.call);
    std::vector<std::string> operations;
    for (const plan::Circuit::Operation& operation : circuit.operations) {
      std::vector<std::string> operands;
      for (const auto& [x, source] : operation.operands) {
        operands.push_back(x ? fmt::format("{{{}, {}, {}, {}}}",
                                           source < 0 ? addressOf(x) : "nullptr", layoutOf(x),
                                           x.isConstant(), source)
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
    for (const Array& y : outputs)
      results.push_back(fmt::format("{{{}, {}}}", addressOf(y), layoutOf(y)));
    return fmt::format("  ::{}(Job{{\n      {{{}}},\n      {{{}}},\n      {}, s}});\n",
                       circuit.call, join(operations, ",\n       "), join(results, ", "),
                       reference);
  }

  std::string addressOf(const Array& x) {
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
    const auto [stored, isNew] =
        stored_.try_emplace({buffer.elements.bytes().data(), buffer.bytes()});
    if (isNew) stored->second = code_.weights.add(buffer.elements);
    return at("s.weights", stored->second);
  }

  const plan::Plan& plan_;
  plan::Arena arena_;
  LayerCode code_;
  Identifiers identifiers_;
  /// The offsets of weights, by their address and size.
  std::map<std::pair<const std::byte*, int64_t>, int64_t> stored_;
};

}  // namespace

LayerCode printLayers(const plan::Plan& plan) { return LayerPrinter(plan).print(); }

}  // namespace ceras::cpp
