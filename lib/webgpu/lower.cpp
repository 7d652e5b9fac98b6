// Which shader does each step, and with what parameters.
#include <algorithm>
#include <cmath>

#include "plan/builder.hpp"
#include "plan/names.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"
#include "webgpu/dispatch.hpp"

namespace ceras::webgpu {
namespace {

using kernels::Axis;
using kernels::Reduce;
using plan::Array;

Words wordsOf(const kernels::Axes& axes) {
  Words words;
  for (const Axis& a : axes)
    words.add({a.in, a.out, a.kernel, a.stride, a.dilation, a.padBegin, a.padEnd, 0});
  return words;
}

std::string activator(const kernels::Activation& activation) {
  return fmt::format("fn activate(v: f32) -> f32 {{ return activate{}(v, p.alpha, p.beta); }}\n",
                     plan::nameOf(activation.kind));
}

int64_t offsetOf(const Array& x) { return x ? x.offset : -1; }

/// For what one dispatch of a step hands to the next.
BufferRef temporary(DType dtype, int64_t count) {
  return plan::Builder::fresh(dtype, {count}, {0}).buffer;
}

/// What reduce.wgsl needs to be given, and the result for no elements.
std::pair<std::string, double> reducer(Reduce::Operation operation, std::string_view type) {
  const bool searches = operation >= Reduce::FirstMax;
  const auto [function, neutral] = operation == Reduce::Max       ? std::pair("Max", -HUGE_VAL)
                                   : operation == Reduce::Min     ? std::pair("Min", HUGE_VAL)
                                   : operation == Reduce::Product ? std::pair("Mul", 1.0)
                                                                  : std::pair("Add", 0.0);
  const std::string merged =
      searches ? fmt::format("better(a, b, {}, {})", operation <= Reduce::LastMax,
                             operation == Reduce::LastMax || operation == Reduce::LastMin)
               : fmt::format("Partial({}{}(a.value, b.value), 0)", type, function);
  const char* finished = searches                    ? "a.at"
                         : operation == Reduce::Mean ? "a.value / T(p.length)"
                                                     : "a.value";
  return {
      fmt::format("alias T = {};\nfn merged(a: Partial, b: Partial) -> Partial {{ return {}; }}\n"
                  "fn finished(a: Partial) -> u32 {{ return bitcast<u32>({}); }}\n",
                  type, merged, finished),
      neutral};
}

class StepLowering {
 public:
  StepLowering(const plan::Step& step, const Limits& limits)
      : step_(step), in_(step.inputs), y_(step.outputs[0]), limits_(limits) {}

  std::vector<Dispatch> operator()(const kernels::Conv& work) const {
    // A small image has too few tiles to fill a GPU, so the tiles share out their sums too.
    constexpr int64_t kTile = 64;
    constexpr int64_t kSlab = 16;
    constexpr int64_t kGroupsWanted = 256;
    constexpr int64_t kLeastSlabs = 4;
    const int64_t positions = work.batch * volume(work.axes, &Axis::out);
    const int64_t tiles = work.groups * ceilDiv(positions, kTile) * ceilDiv(work.outputs, kTile);
    const int64_t slabs =
        std::max<int64_t>(ceilDiv(volume(work.axes, &Axis::kernel) * work.inputs, kSlab), 1);
    const int64_t slabsPerPart =
        std::max(ceilDiv(slabs, std::max<int64_t>(kGroupsWanted / tiles, 1)), kLeastSlabs);
    const int64_t parts = ceilDiv(slabs, slabsPerPart);

    const bool stacked = work.method == kernels::Conv::Stacked;
    const int64_t side = stacked ? 1 : work.groups;
    Words words = wordsOf(work.axes);
    words.add({positions, work.inputs, work.outputs, work.groups, parts, slabsPerPart,
               in_[0].offset, work.inputs * side,
               work.inputs * (stacked ? work.batch * volume(work.axes, &Axis::in) : 1),
               work.outputs * side, work.outputs * (stacked ? positions : 1)});
    words.addReal(work.activation.alpha).addReal(work.activation.beta);
    const bool aligned = work.inputs % 4 == 0 && in_[0].offset % 4 == 0;
    std::vector<Dispatch> dispatches =
        one("conv.wgsl",
            activator(parts == 1 ? work.activation : kernels::Activation()) +
                fmt::format("const kAligned = {};\n", aligned),
            words, tiles * parts * kThreads);
    dispatches[0].inputs.insert(dispatches[0].inputs.begin(), in_[0].buffer);
    if (parts == 1) return dispatches;
    dispatches[0].outputs = {temporary(DType::Float32, parts * y_.size())};
    dispatches.push_back(one("conv_sum.wgsl", activator(work.activation),
                             Words()
                                 .add({y_.size(), parts})
                                 .addReal(work.activation.alpha)
                                 .addReal(work.activation.beta),
                             y_.size())[0]);
    dispatches[1].inputs = dispatches[0].outputs;
    return dispatches;
  }

  std::vector<Dispatch> operator()(const kernels::Slide& work) const {
    Words words = wordsOf(work.axes);
    words.add({y_.size(), work.channels, in_[0].offset, offsetOf(in_[1]), offsetOf(in_[2])});
    words.addReal(work.activation.alpha).addReal(work.activation.beta);
    return one("slide.wgsl",
               activator(work.activation) +
                   fmt::format("const kOperation = k{};\n", plan::nameOf(work.operation)),
               words, y_.size());
  }

  std::vector<Dispatch> operator()(const kernels::Overlap& work) const {
    return one("overlap.wgsl", {},
               wordsOf(work.axes).add({y_.size(), work.groups, work.channels, offsetOf(in_[1])}),
               y_.size());
  }

  std::vector<Dispatch> operator()(const kernels::Pack& work) const {
    const auto& [group, output, tap, input] = work.strides;
    return one("pack.wgsl", {},
               Words().add({group, output, tap, input, y_.size(), work.outputs, work.taps,
                            work.inputs, in_[0].offset, offsetOf(in_[1])}),
               y_.size());
  }

  std::vector<Dispatch> operator()(const kernels::Take& work) const {
    return one(
        "take.wgsl", {},
        Words().add({y_.size(), work.size, work.count, work.inner, in_[0].offset, in_[1].offset}),
        y_.size());
  }

  std::vector<Dispatch> operator()(const kernels::Locate& work) const {
    Words words;
    for (int i = 0; i < kernels::kMaxLoops; ++i)
      words.add({work.loops.sizes[i], work.tuples[i], work.origin[i], 0});
    for (int i = 0; i < kernels::kMaxLoops; ++i)
      words.add({work.axes.sizes[i], work.steps[i], 0, 0});
    words.add({y_.size(), work.loops.count, work.axes.count, work.tupleStep, in_[0].offset});
    return one("locate.wgsl", {}, words, y_.size());
  }

  std::vector<Dispatch> operator()(const kernels::Scatter& work) const {
    const bool replaces = work.operation == kernels::Scatter::Replace;
    const std::string given = fmt::format(
        "const kReplaces = {0};\nfn combined(a: u32, b: u32) -> u32 {{\n"
        "  return bitcast<u32>({1}{2}(bitcast<{1}>(a), bitcast<{1}>(b)));\n}}\n",
        replaces, scalarOf(y_.dtype()), replaces ? "Add" : plan::nameOf(work.operation));
    const auto phase = [&](bool copies, int64_t total) {
      return one(
          "scatter.wgsl", given,
          Words().add({copies, total, work.inner, in_[0].offset, in_[1].offset, in_[2].offset}),
          total)[0];
    };
    return {phase(true, y_.size()), phase(false, in_[2].size())};
  }

  std::vector<Dispatch> operator()(const kernels::Sort& work) const {
    const int64_t total = in_[0].size();
    std::vector<Dispatch> rounds;
    for (int64_t width = 1; width == 1 || width < work.length; width *= 2) {
      const bool last = 2 * width >= work.length;
      Dispatch round =
          one("sort.wgsl", fmt::format("const kIsFloat = {};\n", isFloat(in_[0].dtype())),
              Words().add({total, work.length, width, last ? work.count : work.length,
                           work.descending, in_[0].offset}),
              total)[0];
      round.inputs.push_back(rounds.empty() ? in_[0].buffer : rounds.back().outputs[0]);
      if (!last) round.outputs = {temporary(DType::Int64, total)};
      rounds.push_back(std::move(round));
    }
    return rounds;
  }

  std::vector<Dispatch> operator()(const kernels::Scan& work) const {
    constexpr int64_t kTerms = 16;
    const std::string given =
        fmt::format("alias T = {0};\nfn added(a: T, b: T) -> T {{ return {0}Add(a, b); }}\n",
                    scalarOf(y_.dtype()));
    const int64_t direction = work.reverse ? 1 : -1;
    std::vector<Dispatch> rounds;
    for (int64_t distance = 1; distance == 1 || distance < work.length; distance *= kTerms) {
      const bool first = rounds.empty();
      Dispatch round =
          one("scan.wgsl", given,
              Words().add({y_.size(), work.length, work.inner, kTerms, direction * distance,
                           first && work.exclusive ? direction : 0, first ? in_[0].offset : 0}),
              y_.size())[0];
      if (!first) round.inputs = rounds.back().outputs;
      if (distance * kTerms < work.length) round.outputs = {temporary(y_.dtype(), y_.size())};
      rounds.push_back(std::move(round));
    }
    return rounds;
  }

  std::vector<Dispatch> operator()(const kernels::Warp& work) const {
    const auto& [depth, height, width] = work.sizes;
    return one("warp.wgsl",
               fmt::format("const kMode = k{};\nconst kPadding = k{};\n", plan::nameOf(work.mode),
                           plan::nameOf(work.padding)),
               Words().add({depth, height, width, work.rank, y_.size(), work.channels, work.points,
                            work.alignCorners, in_[0].offset, in_[1].offset}),
               y_.size());
  }

  std::vector<Dispatch> operator()(const Reduce& work) const {
    constexpr int64_t kThreadsWanted = 1 << 16;
    int64_t lanes = 1;
    while (lanes < kThreads && 4 * lanes < work.length &&
           (work.inner == 1 || y_.size() * lanes < kThreadsWanted))
      lanes *= 2;
    const auto [given, neutral] = reducer(work.operation, scalarOf(in_[0].dtype()));
    Words words;
    words.add({y_.size(), work.length, work.inner, lanes, in_[0].offset});
    isFloat(y_.dtype()) ? words.addReal(static_cast<float>(neutral))
                        : words.add({Tensor::scalar(DType::Int32, neutral).values<int64_t>()[0]});
    return one("reduce.wgsl", given, words, y_.size() * lanes);
  }

  std::vector<Dispatch> operator()(const ShaderCall& call) const {
    return {userDispatch(step_, call, limits_)};
  }

  template <class Other>
  std::vector<Dispatch> operator()(const Other& /*work*/) const {
    fail<Unsupported>("it has neither a shader nor a body");
  }

 private:
  std::vector<Dispatch> one(const char* file, const std::string& given, const Words& words,
                            int64_t threads) const {
    Dispatch dispatch{file,  builtinSource(file, given),
                      {},    {y_.buffer},
                      words, foldedGroups(ceilDiv(threads, kThreads), limits_)};
    for (const Array& x : in_) dispatch.inputs.push_back(x.buffer);
    return {dispatch};
  }

  const plan::Step& step_;
  const plan::Arrays& in_;
  const Array& y_;
  const Limits& limits_;
};

void checkBuffers(const Dispatch& dispatch, const Limits& limits) {
  for (const auto* buffers : {&dispatch.inputs, &dispatch.outputs}) {
    for (const BufferRef& buffer : *buffers) {
      if (!buffer) continue;
      scalarOf(buffer->dtype);
      if (static_cast<uint64_t>(buffer->count) > limits.bindingBytes / 4)
        fail<Unsupported>("it needs a buffer of {} MiB, and this adapter binds at most {} MiB",
                          ceilDiv(buffer->count, 1 << 18), limits.bindingBytes >> 20U);
    }
  }
}

}  // namespace

std::vector<std::vector<Dispatch>> dispatchesOf(const plan::Plan& plan, const Limits& limits) {
  std::unordered_map<const plan::Buffer*, size_t> readers;
  for (const plan::Step& step : plan.steps) {
    for (const Array& x : step.inputs) ++readers[x.buffer.get()];
  }
  for (const plan::Layer& layer : plan.layers) {
    for (const plan::Port& result : layer.results) ++readers[result.array.buffer.get()];
  }
  const auto lower = [&](std::span<const plan::Step> steps) {
    std::vector<Dispatch> dispatches;  // Backwards, since fusing starts from a result.
    while (!steps.empty()) {
      if (isElementwise(steps.back())) {
        dispatches.push_back(fuseElementwise(steps, readers, limits));
        continue;
      }
      const std::vector<Dispatch> own =
          std::visit(StepLowering(steps.back(), limits), steps.back().work);
      dispatches.insert(dispatches.end(), own.rbegin(), own.rend());
      steps = steps.first(steps.size() - 1);
    }
    std::reverse(dispatches.begin(), dispatches.end());
    for (const Dispatch& dispatch : dispatches) checkBuffers(dispatch, limits);
    return dispatches;
  };
  std::vector<std::vector<Dispatch>> byLayer;
  size_t first = 0;
  for (const plan::Layer& layer : plan.layers) {
    byLayer.push_back(withContext(
        [&] { return layer.describe(); },
        [&] { return lower(std::span(plan.steps).subspan(first, layer.end - first)); }));
    first = layer.end;
  }
  byLayer.push_back(lower(std::span(plan.steps).subspan(first)));
  return byLayer;
}

}  // namespace ceras::webgpu
