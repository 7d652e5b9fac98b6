#include "codegen/layers.hpp"

#include <utility>

#include "codegen/calls.hpp"
#include "codegen/job_call.hpp"
#include "codegen/spelling.hpp"
#include "ir/dtype.hpp"
#include "plan/charge.hpp"
#include "plan/queues.hpp"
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

class LayerPrinter {
 public:
  LayerPrinter(const plan::Plan& plan, const std::set<std::string>& watched)
      : plan_(plan),
        watched_(watched),
        arena_(plan),
        queues_(plan),
        caches_(plan::cacheWorkOf(plan, arena_)),
        code_{.jobWeights = Blob(plan::jobAlignmentOf(plan))} {}

  LayerCode print() {
    code_.arenaBytes = arena_.bytes;
    code_.jobArenaBytes = arena_.jobBytes;
    size_t first = 0;
    for (const plan::Layer& layer : plan_.layers) {
      withContext([&] { return layer.describe(); },
                  [&] { printLayer(layer, std::exchange(first, layer.end)); });
      noteResults(layer);
      code_.calls += shows();
    }
    if (first < plan_.steps.size()) {
      define("// Puts the outputs in row-major order.", "writeOutputs",
             inTurn(first, plan_.steps.size()));
      code_.calls += "  writeOutputs(s);\n";
    }
    code_.calls += waitsUpTo(plan_.steps.size());
    return std::move(code_);
  }

 private:
  void printLayer(const plan::Layer& layer, size_t first) {
    if (first == layer.end && layer.unit == schedule::kTiling) return;
    const std::string function = identifiers_.make("layer", layer.name);
    std::vector<std::string> types;
    types.reserve(layer.results.size());
    for (const plan::Port& result : layer.results) types.push_back(result.array.type().str());
    const std::string title = fmt::format("{}: {} to {}", literalOf(layer.name),
                                          literalOf(layer.type), join(types, ", "));
    const auto* circuit =
        first < layer.end ? std::get_if<plan::Circuit>(&plan_.steps[layer.end - 1].work) : nullptr;
    std::string body = inTurn(first, circuit ? layer.end - 1 - circuit->standIn : layer.end);
    if (circuit) body += printJob(*circuit, layer);
    define("// " + title + (body.empty() ? ". Its readers find it in place." : ""), function, body);
    code_.calls += fmt::format("  {}(s);\n", function);
  }

  /// Returns the statements that start it, and that wait for it if nothing else can be done.
  std::string printJob(const plan::Circuit& circuit, const plan::Layer& layer) {
    const plan::Circuit::Call& call = circuit.call;
    const size_t step = layer.end - 1;
    std::string reference = "nullptr";
    if (circuit.standIn > 0) {
      reference = identifiers_.make("reference", layer.name);
      std::string body;
      for (size_t i = step - circuit.standIn; i < step; ++i)
        body += statement(i, circuit.standIn > 1 ? i + circuit.standIn + 1 - step : 0);
      define("// What Job::runOnCpu does for the job below.", reference, body);
    }
    code_.functions += fmt::format(
        "// The job of the layer below.\nvoid job{}(const State& s, Phase phase) {{\n{}}}\n\n",
        jobs_,
        statementOf({plan_.steps[step], caches_[jobs_], jobs_, caches_.size(),
                     queues_.jobs()[jobs_].after, reference},
                    [&](const Array& x) { return addressOf(x, true); }));
    int64_t bytes = 0;
    for (const Array& y : plan_.steps[step].outputs) bytes += byteSize(y.dtype(), y.size());
    code_.jobResultBytes = std::max(code_.jobResultBytes, bytes);
    code_.drivers[call.function].insert(layer.type + (call.channelsLast ? ", nhwc" : "") +
                                        (call.isTile ? ", tiled" : "") +
                                        (call.strided ? ", strided" : ""));
    code_.jobCalls += fmt::format("  job{}(s, Phase::SetUp);\n", jobs_);
    std::string text = waitsUpTo(step);
    // Only a driver that returns at once shows what it costs to start a job.
    text += call.freesCpu ? chargeFor(plan_.steps[step]) : "  s.charge(nullptr, 0);\n";
    text += fmt::format("  job{}(s, Phase::Start);\n", jobs_++);
    for (const Array& y : plan_.steps[step].outputs) ++writers_[y.buffer.get()];
    return text + waitsUpTo(step + 1);
  }

  /// Those that are due before `step`, and have not been written.
  std::string waitsUpTo(size_t step) {
    std::string text;
    for (; nextWait_ <= step; ++nextWait_) {
      for (const size_t job : queues_.awaitedAt(nextWait_)) {
        text += fmt::format("  job{}(s, Phase::Wait);\n", job);
        for (const Array& y : plan_.steps[queues_.jobs()[job].step].outputs)
          --writers_[y.buffer.get()];
      }
    }
    return text.empty() ? text : text + shows();
  }

  /// A layer with no result has left it to the next one's kernel.
  void noteResults(const plan::Layer& layer) {
    unseen_ += fmt::format("{}'{}'", unseen_.empty() ? "" : " with ", printable(layer.name));
    for (const plan::Port& result : layer.results) {
      const Buffer::Kind kind = result.array.buffer->kind;
      if (!watched_.contains(result.name) || (kind != Buffer::Scratch && kind != Buffer::Output))
        continue;
      unshown_.push_back(code_.shown.size());
      code_.shown.emplace_back(unseen_, result);
    }
    if (!layer.results.empty()) unseen_.clear();
  }

  /// For the results whose buffers no job is writing.
  std::string shows() {
    std::string text;
    std::erase_if(unshown_, [&](size_t index) {
      const Array& y = code_.shown[index].second.array;
      if (writers_[y.buffer.get()] > 0) return false;
      text += fmt::format("  s.show({}, {});\n", index, addressOf(y));
      return true;
    });
    return text;
  }

  void define(const std::string& comment, const std::string& name, const std::string& body) {
    code_.functions +=
        body.empty() ? fmt::format("{}\nvoid {}(const State& /*s*/) {{}}\n\n", comment, name)
                     : fmt::format("{}\nvoid {}(const State& s) {{\n{}}}\n\n", comment, name, body);
  }

  std::string inTurn(size_t first, size_t end) {
    std::string text;
    for (size_t i = first; i < end; ++i) {
      text += waitsUpTo(i);
      text += statement(i, end - first > 1 ? i - first + 1 : 0);
    }
    return text;
  }

  static std::string chargeFor(const Step& step) {
    const plan::Charge charge = plan::chargeOf(step);
    return fmt::format("  s.charge({}, {});\n", literalOf(plan::chargeNames()[charge.kind]),
                       numberOf(std::round(charge.work)));
  }

  /// `number` tells it from the others in its function; 0 if there are none.
  std::string statement(size_t index, size_t number) {
    const Step& step = plan_.steps[index];
    const KernelCall call = kernelCallOf(step.work);
    code_.sources.emplace(call.source);
    const std::string work = number > 0 ? fmt::format("work{}", number) : "work";
    std::vector<std::string> arguments{"s.context", work};
    for (const Array& x : step.inputs) arguments.push_back(addressOf(x));
    arguments.push_back(addressOf(step.outputs[0]));
    return wrapped(fmt::format("  static constexpr {} {}{{", call.kernel, work), call.fields,
                   "};\n") +
           chargeFor(step) +
           wrapped(fmt::format("  {}(",
                               lowered(call.kernel.substr(0, 1)).append(call.kernel.substr(1))),
                   arguments, ");\n");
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
      case Buffer::Scratch:
        return at(arena_.isForJobs(buffer) ? "s.jobArena" : "s.arena", arena_.offsets.at(&buffer));
      case Buffer::Constant: break;
    }
    return at(forDriver ? "s.jobWeights" : "s.weights",
              (forDriver ? code_.jobWeights : code_.weights).addOnce(buffer.elements));
  }

  const plan::Plan& plan_;
  const std::set<std::string>& watched_;
  plan::Arena arena_;
  plan::Queues queues_;
  /// For each job.
  std::vector<plan::CacheWork> caches_;
  LayerCode code_;
  Identifiers identifiers_;
  size_t jobs_ = 0;
  /// The first step whose waits have not been written.
  size_t nextWait_ = 0;
  /// How many jobs are writing each buffer.
  std::unordered_map<const Buffer*, int> writers_;
  /// Indices of LayerCode::shown.
  std::vector<size_t> unshown_;
  std::string unseen_;
};

}  // namespace

LayerCode printLayers(const plan::Plan& plan, const std::set<std::string>& watched) {
  return LayerPrinter(plan, watched).print();
}

}  // namespace ceras::cpp
