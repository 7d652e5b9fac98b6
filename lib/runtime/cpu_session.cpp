#include "ir/dtype.hpp"
#include "plan/arena.hpp"
#include "runtime/session.hpp"
#include "support/memory.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

class CpuSession : public Session {
 public:
  CpuSession(plan::Plan plan, int threads)
      : plan_(std::move(plan)),
        arena_(plan_),
        memory_(allocateFor(arena_.bytes + kAlignment)),
        context_(threads, plan_.scratchBytes()) {
    for (const plan::Port& port : plan_.outputs)
      outputs_.push_back(
          allocating([&] { return fmt::format("output '{}'", port.name); },
                     [&] { return Tensor::allocate(port.array.dtype(), port.array.shape); }));
  }

  std::string device() const override { return "CPU, " + counted(context_.threads(), "thread"); }
  const std::vector<plan::Layer>& layers() const override { return plan_.layers; }
  int64_t activationBytes() const override { return arena_.bytes; }

  Tensors run(const Tensors& inputs, const Probe& probe) override {
    inputs_.clear();
    for (const Tensor& x : inputs) {
      if (x) inputs_.push_back(x.as(x.dtype()));
    }
    size_t next = 0;
    for (size_t index = 0; index < plan_.layers.size(); ++index) {
      const plan::Layer& layer = plan_.layers[index];
      Stopwatch watch;
      withContext([&] { return layer.describe(); }, [&] { runSteps(next, layer.end); });
      if (probe.timed) probe.timed(index, watch.lap());
      if (!probe.computed) continue;
      for (const plan::Port& result : layer.results) {
        const plan::Buffer& buffer = *result.array.buffer;
        const Tensor all(buffer.dtype, {buffer.count},
                         {startOf(buffer), static_cast<size_t>(buffer.bytes())}, nullptr);
        probe.computed(index, result.name, plan::elementsOf(result.array, all));
      }
    }
    runSteps(next, plan_.steps.size());
    return outputs_;
  }

 private:
  static constexpr int64_t kAlignment = 64;

  Tensor allocateFor(int64_t bytes) const {
    const auto largest = [&] {
      std::pair<int64_t, std::string> most{0, "the activations"};
      for (const plan::Layer& layer : plan_.layers) {
        for (const auto& [name, array] : layer.results)
          most = std::max(most, {array.size(), fmt::format("the activations, of which '{}' is {}",
                                                           name, array.type().str())});
      }
      return most.second;
    };
    return allocating(largest, [&] { return Tensor::allocate(DType::UInt8, {bytes}); });
  }

  std::byte* startOf(const plan::Buffer& buffer) {
    switch (buffer.kind) {
      case plan::Buffer::Input: return inputs_.at(buffer.port).mutableData<std::byte>();
      case plan::Buffer::Output: return outputs_[buffer.port].mutableData<std::byte>();
      case plan::Buffer::Constant: return const_cast<std::byte*>(buffer.elements.bytes().data());
      default: break;
    }
    auto* start = memory_.mutableData<std::byte>();
    return start + -reinterpret_cast<uintptr_t>(start) % kAlignment + arena_.offsets.at(&buffer);
  }

  void runSteps(size_t& next, size_t end) {
    for (; next < end; ++next) {
      const plan::Step& step = plan_.steps[next];
      addresses_.clear();
      for (const plan::Arrays* arrays : {&step.inputs, &step.outputs}) {
        for (const plan::Array& x : *arrays)
          addresses_.push_back(x ? startOf(*x.buffer) + x.byteOffset() : nullptr);
      }
      plan::execute(context_, step, addresses_);
    }
  }

  plan::Plan plan_;
  plan::Arena arena_;
  Tensor memory_;
  kernels::Context context_;
  Tensors inputs_;
  Tensors outputs_;
  std::vector<void*> addresses_;
};

}  // namespace

std::unique_ptr<Session> cpuSession(plan::Plan plan, int threads) {
  return std::make_unique<CpuSession>(std::move(plan), threads);
}

}  // namespace ceras
