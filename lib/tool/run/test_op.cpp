// Chooses the cases of --test-op, and shrinks the first that fails.
#include <algorithm>
#include <array>
#include <utility>

#include "eval/random.hpp"
#include "rules/operators.hpp"
#include "support/checked.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "tool/program.hpp"
#include "tool/run/authoring.hpp"
#include "tool/run/op_case.hpp"

namespace ceras {
namespace {

/// The sizes behind each name in an operator's `shapes`.
using Sizes = std::map<std::string, Ints>;

class OperatorTest {
 public:
  OperatorTest(webgpu::Gpu& gpu, const Model& host, const OpDef& op,
               std::vector<ShapePattern> patterns)
      : gpu_(gpu), host_(host), op_(op), patterns_(std::move(patterns)) {}

  /// False if it fails.
  bool run(bool quiet) {
    constexpr std::array kScales{1.0, 1.0, 4.0, 100.0, 1e-3, 1e4};
    constexpr uint64_t kCases = 120;
    size_t passed = 0;
    OpVerdict last;
    std::string refusal;
    for (uint64_t seed = 0; seed < kCases; ++seed) {
      const Sizes sizes = randomSizes(seed);
      const double scale = kScales.at(seed / 2 % kScales.size());
      OpVerdict verdict = tryCase(gpu_, host_, op_, {shapesOf(sizes), scale, seed});
      if (!verdict.difference.empty()) {
        answer(printable(fmt::format("{}: FAILED. The smallest failing case:\n{}\n", op_.name,
                                     shrunk(sizes, scale, verdict.difference)),
                         true));
        return false;
      }
      if (!verdict.refusal.empty()) {
        refusal = verdict.refusal;
        continue;
      }
      last = std::move(verdict);
      ++passed;
    }
    if (passed < kCases / 12) {
      answer(printable(fmt::format("{}: NOT TESTED. Its reference takes {} of {} cases; say in "
                                   "'shapes' what it takes.\n  {}\n",
                                   op_.name, passed, kCases, refusal),
                       true));
      return false;
    }
    const std::string how = op_.shader             ? "its shader"
                            : last.dispatches == 1 ? "a generated shader"
                                                   : "its body's layers";
    if (!quiet)
      answer(fmt::format("{}: passed {}, with {}\n", printable(op_.name), counted(passed, "case"),
                         how));
    return true;
  }

 private:
  std::vector<Ints> shapesOf(const Sizes& sizes) const {
    std::vector<Ints> shapes;
    for (const ShapePattern& pattern : patterns_) {
      Ints& shape = shapes.emplace_back();
      for (const std::string& name : pattern) {
        const Ints dims = fixedSize(name) ? Ints{*fixedSize(name)} : sizes.at(name);
        shape.insert(shape.end(), dims.begin(), dims.end());
      }
    }
    return shapes;
  }

  /// Odd ones, and those around usual workgroup sizes. They grow with the seed.
  Sizes randomSizes(uint64_t seed) const {
    constexpr std::array<int64_t, 16> kSizes{1,  2,  3,  4,  5,  7,   8,   13,
                                             31, 33, 63, 64, 65, 129, 257, 1031};
    constexpr int64_t kMostElements = 60'000;
    Random random(seed);
    const auto pick = [&] {
      return kSizes.at(random.bits() % std::min<uint64_t>(3 + seed / 4, kSizes.size()));
    };
    Sizes sizes;
    for (const ShapePattern& pattern : patterns_) {
      for (const std::string& name : pattern) {
        if (fixedSize(name) || sizes.contains(name)) continue;
        const size_t axes = name != kLeadingAxes  ? 1
                            : pattern.size() == 1 ? 1 + random.bits() % 5
                                                  : random.bits() % 4;
        sizes[name].resize(axes);
        std::generate(sizes[name].begin(), sizes[name].end(), pick);
      }
    }
    // All sizes together bound the work, as those of a matrix product do.
    const auto work = [&] {
      double all = 1;
      for (const auto& entry : sizes) all *= static_cast<double>(product(entry.second));
      return all;
    };
    while (work() > kMostElements) {
      Ints& dims =
          std::next(sizes.begin(), static_cast<int64_t>(random.bits() % sizes.size()))->second;
      if (!dims.empty())
        dims[random.bits() % dims.size()] = 1 + static_cast<int64_t>(random.bits() % 3);
    }
    return sizes;
  }

  /// Each has fewer axes, or one that is smaller.
  static std::vector<Sizes> smallerThan(const Sizes& sizes) {
    std::vector<Sizes> candidates;
    for (const auto& [name, dims] : sizes) {
      if (dims.size() > 1) candidates.emplace_back(sizes)[name] = {product(dims)};
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (name == kLeadingAxes && dims.size() > 1) {
          Ints& merged = candidates.emplace_back(sizes)[name];
          merged.erase(merged.begin() + static_cast<int64_t>(axis));
        }
        for (int64_t cut = dims[axis] - 1; cut > 0; cut /= 2)
          candidates.emplace_back(sizes)[name][axis] -= cut;
      }
    }
    return candidates;
  }

  /// A fault may depend on the values, so each size gets several tries.
  std::string differenceAt(const Sizes& sizes, double scale) {
    constexpr uint64_t kTries = 6;
    for (uint64_t seed = 0; seed < kTries; ++seed) {
      OpVerdict verdict = tryCase(gpu_, host_, op_, {shapesOf(sizes), scale, seed});
      if (!verdict.difference.empty() || !verdict.refusal.empty())
        return std::move(verdict.difference);
    }
    return {};
  }

  std::string shrunk(Sizes sizes, double scale, std::string difference) {
    for (bool progressed = true; std::exchange(progressed, false);) {
      for (const Sizes& candidate : smallerThan(sizes)) {
        std::string found = differenceAt(candidate, scale);
        if (found.empty()) continue;
        sizes = candidate;
        difference = std::move(found);
        progressed = true;
        break;
      }
    }
    return difference;
  }

  webgpu::Gpu& gpu_;
  const Model& host_;
  const OpDef& op_;
  std::vector<ShapePattern> patterns_;
};

}  // namespace

std::unique_ptr<webgpu::Gpu> openAnnouncedGpu(bool quiet) {
  std::unique_ptr<webgpu::Gpu> gpu = webgpu::openGpu();
  if (!quiet || gpu->isSoftware()) say(fmt::format("WebGPU adapter: {}\n", printable(gpu->name())));
  return gpu;
}

bool testOperators(const std::string& pathOrName, const OpRegistry& ops, bool quiet) {
  Model host{.opsets = {{"", kLastOpset}}, .ops = &ops};
  const OpDef* registered = fileExists(pathOrName) ? nullptr : ops.find(pathOrName, kLastOpset);
  if (!registered) rules::loadOperators(pathOrName, ops, host.operators);
  if (!registered && host.operators.empty()) fail("{}: it defines no operator", pathOrName);
  const std::unique_ptr<webgpu::Gpu> gpu = openAnnouncedGpu(quiet);
  const auto test = [&](const OpDef& op, std::vector<ShapePattern> patterns) {
    return OperatorTest(*gpu, host, op, std::move(patterns)).run(quiet);
  };
  bool passed = true;
  for (const auto& custom : host.operators) passed = test(custom->op, custom->shapes) && passed;
  if (!registered) return passed;
  const auto required = std::count_if(
      registered->operands.begin(), registered->operands.end(),
      [](const OperandSpec& operand) { return operand.arity != OperandSpec::Optional; });
  return test(*registered, std::vector<ShapePattern>(required, {std::string(kLeadingAxes)}));
}

}  // namespace ceras
