// f(x) + g(x) + ...  =>  Conv(x, W_f + W_g + ..., b_f + b_g + ...)
//
// Each term of a sum that is a linear map of x (see Branch) is a convolution. Terms with the same
// stride and result size add up to one whose kernel covers all their taps. This is RepVGG, and
// also MobileOne, ACNet, RepGhost, RepViT, Diverse Branch Block and the large-kernel blocks.
#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "common/branch.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "passes.hpp"
#include "rewrite/activations.hpp"

namespace ceras::passes {
namespace {

/// The merged kernel may have taps that no branch had, as 1x3 + 3x1 does, but not too many.
constexpr double kMostMacGrowth = 3;
/// Keeps a sum of thousands of unlike terms linear.
constexpr size_t kMostConvsPerSource = 8;

bool isSum(const Node* node) { return ops::has(node, OpDef::Sums); }

struct Term {
  const Value* value;
  bool negative;
  /// The layers from `value` up to `source` that nothing else reads.
  std::vector<const Node*> layers;
  const Value* source = nullptr;
  bool merged = false;
};

/// The terms of the sum at `root`, however it is bracketed.
std::vector<Term> termsOf(const Node& root) {
  std::vector<Term> terms;
  std::vector<Term> pending{{root.output(), false}};
  while (!pending.empty()) {
    Term term = std::move(pending.back());
    pending.pop_back();
    const Node* node = term.value->producer();
    if (node == &root ||
        (term.value->hasOneUse() && node && (isSum(node) || ops::has(node, OpDef::Alias)))) {
      for (size_t i = node->inputs().size(); i-- > 0;)
        pending.push_back({node->input(i), term.negative != (ops::signOf(*node, i) < 0)});
      continue;
    }
    for (term.source = term.value; term.source->hasOneUse() && node && branchOperand(*node);) {
      term.layers.push_back(node);
      term.source = branchOperand(*node);
      node = term.source->producer();
    }
    term.source = skipAliases(term.source);
    terms.push_back(std::move(term));
  }
  return terms;
}

/// The window that has the taps of both, if both give results of one size on `image`.
OrRefusal<ops::Window> coveringWindow(const ops::Window& a, const ops::Window& b,
                                      const TensorType& image) {
  if (a.strides != b.strides)
    return decline("strides", "its branches have strides {} and {}", listText(a.strides),
                   listText(b.strides));
  ops::Window both = a;
  for (size_t i = 0; i < a.rank(); ++i) {
    // Offsets are counted from the input position that the stride steps over.
    const auto lastTap = [&](const ops::Window& w) { return w.extent(i) - 1 - w.pads[i]; };
    const auto slack = [&](const ops::Window& w) { return w.pads[w.rank() + i] - lastTap(w); };
    const auto spacing = [&](const ops::Window& w) { return w.kernel[i] > 1 ? w.dilations[i] : 0; };
    const Dim size = image.dim(static_cast<int64_t>(i) + 2);
    if (slack(a) != slack(b) &&
        !(size.known() && a.positions(i, size).sameAs(b.positions(i, size))))
      return decline("result-sizes", "its branches may give results of different sizes");
    const int64_t last = std::max(lastTap(a), lastTap(b));
    both.dilations[i] =
        std::max<int64_t>(std::gcd(std::gcd(spacing(a), spacing(b)), a.pads[i] - b.pads[i]), 1);
    both.pads[i] = std::max(a.pads[i], b.pads[i]);
    both.pads[a.rank() + i] = std::max(slack(a), slack(b)) + last;
    both.kernel[i] = (both.pads[i] + last) / both.dilations[i] + 1;
  }
  return both;
}

/// Terms that become one Conv.
struct Cluster {
  ConvGeometry geometry;
  double macs = 0;
  std::vector<Term*> terms;
  std::vector<const Branch*> branches;

  std::optional<Refusal> admit(Term* term, const Branch& branch) {
    const ConvGeometry& own = branch.geometry();
    if (terms.empty()) geometry = own;
    if (own.outputs != geometry.outputs)
      return decline("broadcast", "its branches have {} and {} channels", geometry.outputs,
                     own.outputs);
    const auto window = coveringWindow(geometry.window, own.window, term->source->type());
    if (!window) return window.refusal();
    const ConvGeometry both{own.inputs, own.outputs, std::gcd(own.groups, geometry.groups),
                            *window};
    // A bare skip costs an addition for each channel.
    const double total = macs + std::max(branch.macs(), static_cast<double>(own.outputs));
    if (!terms.empty() && both.macs() > kMostMacGrowth * total) {
      return decline("more-macs", "one {} Conv would take {:.1f} times the MACs of its branches",
                     join(window->kernel, "x"), both.macs() / total);
    }
    geometry = both;
    macs = total;
    terms.push_back(term);
    branches.push_back(&branch);
    return std::nullopt;
  }

  /// Plain arithmetic, such as x + 2 * x, is better left alone than made a Conv. So is anything in
  /// float64, for which runtimes have no Conv.
  bool isWorthAConv() const {
    return terms.size() > 1 && std::any_of(branches.begin(), branches.end(), [&](const Branch* b) {
             return b->mainConv() || (b->hasHeavyLayer() && b->dtype() != DType::Float64);
           });
  }
};

OrRefusal<Branch> branchOf(const Term& term, const TensorType& image) {
  auto branch = Branch::on(term.source, image);
  for (size_t i = term.layers.size(); branch && i-- > 0;) {
    if (const auto refusal = branch->append(*term.layers[i])) return *refusal;
  }
  if (branch && term.negative) branch->negate();
  return branch;
}

class SumMerger {
 public:
  explicit SumMerger(const Node& root) : root_(root), terms_(termsOf(root)) {}

  Rewrite run() {
    for (Term& term : terms_) bySource_[term.source].push_back(&term);
    for (Term& term : terms_) {
      const std::vector<Term*>& group = bySource_[term.source];
      if (group.size() > 1 && group[0] == &term) mergeGroup(group);
    }
    if (!convs_.empty()) return finish();
    for (size_t i = 0; i < terms_.size() && !refusal_; ++i) explainLookalike(terms_[i]);
    return refusal_ ? Rewrite(*refusal_) : NoMatch();
  }

 private:
  void mergeGroup(const std::vector<Term*>& group) {
    const auto bare = [](const Term* term) { return term->layers.empty(); };
    if (std::all_of(group.begin(), group.end(), bare)) return;
    const TensorType image = typeAsRead(*group[0]->source);
    if (image.shape && image.rank() < 3) return;
    std::vector<std::pair<Term*, Branch>> branches;
    for (Term* term : group) {
      auto branch = branchOf(*term, image);
      if (branch) {
        branches.emplace_back(term, std::move(*branch));
      } else {
        refusal_ = branch.refusal();
      }
    }
    // The largest kernel first: the others tend to fit inside it.
    std::stable_sort(branches.begin(), branches.end(), [](const auto& a, const auto& b) {
      return a.second.geometry().macs() > b.second.geometry().macs();
    });
    std::vector<Cluster> clusters(kMostConvsPerSource);
    for (const auto& [term, branch] : branches) {
      for (Cluster& cluster : clusters) {
        const auto refusal = cluster.admit(term, branch);
        if (!refusal) break;
        refusal_ = refusal;
      }
    }
    for (const Cluster& cluster : clusters) {
      if (!cluster.terms.empty() && cluster.isWorthAConv()) addConv(cluster);
    }
  }

  void addConv(const Cluster& cluster) {
    const auto conv = addMergedConv(patch_, cluster.terms[0]->source, cluster.branches,
                                    cluster.geometry, root_.name());
    if (!conv) {
      refusal_ = conv.refusal();
      return;
    }
    convs_.push_back(*conv);
    for (Term* term : cluster.terms) term->merged = true;
  }

  /// Adds up the new Convs and the terms that were not merged.
  Patch finish() {
    Patch::Refs added = convs_;
    Patch::Refs subtracted;
    for (const Term& term : terms_) {
      if (!term.merged) (term.negative ? subtracted : added).emplace_back(term.value);
    }
    const bool asSum = root_.is("Sum") && added.size() > 1;
    Patch::Ref sum = asSum ? patch_.add("Sum", added, {}, root_.name()) : added[0];
    for (size_t i = 1; i < added.size() && !asSum; ++i)
      sum = patch_.add("Add", {sum, added[i]}, {}, root_.name());
    for (const Patch::Ref& value : subtracted)
      sum = patch_.add("Sub", {sum, value}, {}, root_.name());
    patch_.replace(root_.output(), sum);
    return std::move(patch_);
  }

  /// A term that would be a branch but for an activation, or for another reader of its result.
  void explainLookalike(const Term& term) {
    const Node* stop = term.source->producer();
    if (!stop) return;
    const bool activated = term.layers.empty() && ops::activationOf(*stop);
    if (!activated && (!branchOperand(*stop) || term.source->hasOneUse())) return;
    const Value* value = activated ? stop->input(0) : branchOperand(*stop);
    while (value->hasOneUse() && value->producer() && branchOperand(*value->producer()))
      value = branchOperand(*value->producer());
    if (!bySource_.contains(value)) return;
    if (activated) {
      refusal_ = decline(hostOf(*stop) ? "fused-activation" : "nonlinear-branch",
                         "its branch ends in the activation '{}'", stop->name());
    } else {
      refusal_ = decline("shared-result", "the result of its branch '{}' is also read elsewhere",
                         stop->name());
    }
  }

  const Node& root_;
  std::vector<Term> terms_;
  std::unordered_map<const Value*, std::vector<Term*>> bySource_;
  Patch patch_;
  Patch::Refs convs_;
  std::optional<Refusal> refusal_;
};

Rewrite mergeBranches(const Node& root) {
  // An inner sum waits for the outermost one, which sees all the terms.
  const Value* result = root.output();
  if (result->hasOneUse() && isSum(result->uses()[0].node)) return NoMatch();
  return SumMerger(root).run();
}

}  // namespace

Pass repVgg() {
  return {.name = "repvgg",
          .summary =
              "Merge parallel Conv, BatchNormalization, pool and identity branches into one Conv",
          .rules = {{"branches", {"Add", "Sum", "Sub"}, mergeBranches}}};
}

}  // namespace ceras::passes
