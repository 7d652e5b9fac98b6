#include "explore/variants.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "ops/activation.hpp"
#include "passes.hpp"
#include "pipeline/open_job.hpp"
#include "quant/prequantized.hpp"
#include "support/text.hpp"

namespace ceras::explore {
namespace {

constexpr std::string_view kIntoTarget = "target.";
constexpr size_t kMostVariants = 10'000;

/// "256" or "192x256", as the height and the width.
std::array<int64_t, 2> parseSize(const std::string& text) {
  std::array<int64_t, 2> size{};
  const char* end = text.data() + text.size();
  const char* at = std::from_chars(text.data(), end, size[0]).ptr;
  size[1] = size[0];
  if (at != end && *at == 'x') at = std::from_chars(at + 1, end, size[1] = 0).ptr;
  if (at != end || size[0] < 1 || size[1] < 1)
    fail<UsageError>("--vary size takes 256, or a height and a width as in 192x256, not '{}'",
                     text);
  return size;
}

double parseShare(const std::string& text) {
  double share = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), share).ptr != &*text.end() ||
      !(share > 0 && share <= 1))
    fail<UsageError>("--vary prune takes shares above 0 and up to 1, not '{}'", text);
  return share;
}

bool isGiven(const std::vector<Setting>& settings, std::string_view flag) {
  return std::ranges::count(settings, flag, &Setting::flag) > 0;
}

bool varies(const Question& question, std::string_view key) {
  return std::ranges::count(question.axes, key, &Axis::key) > 0;
}

/// What the variants of one model need to know of it.
struct Facts {
  Facts(const std::string& path, Job job, const Registry& registry) {
    job.input = path;
    std::optional<Model> original;
    Model model = readModel(job, registry, original);
    for (const Value* x : model.graph.inputs()) {
      if (image || !data::ImageLayout::fits(*x)) continue;
      image = data::ImageLayout::of(*x);
      input = x->name();
      batch = std::max<int64_t>(x->type().dim(0).value(), 1);
    }
    hasIntegers = ops::hasIntegerLayers(model.graph);
    isQuantized = hasIntegers || quant::isQuantized(model.graph);
    // Only a Swish that is whole is known as one.
    const Pass fuse = passes::fuseSwish();
    Rewriter(model).run({&fuse});
    hasSwish = std::ranges::any_of(model.graph.nodes(), [](const Node& layer) {
      return ops::activationOf(layer).value_or(ops::Activation()).kind == ops::Activation::Swish;
    });
    std::vector<std::string> warnings;
    if (job.target.empty()) return;
    for (const target::Unit& unit :
         target::loadTarget(job.target, model, warnings, job.targetChanges).units)
      hasTable |= std::ranges::count(unit.chains, std::vector<std::string>{"Table"}) > 0;
  }

  std::optional<data::ImageLayout> image;
  std::string input;
  int64_t batch = 1;
  bool hasIntegers = false;
  bool isQuantized = false;
  bool hasSwish = false;
  bool hasTable = false;
};

/// Adds what one value of an axis means, and returns how a name says it.
std::string addValue(const std::string& key, const std::string& value, const Facts& facts,
                     std::vector<Setting>& settings) {
  if (key == "size") {
    if (!facts.image) fail("the model has no input for images, so it has no size to vary");
    data::ImageLayout image = *facts.image;
    std::tie(image.height, image.width) = std::tuple_cat(parseSize(value));
    settings.push_back({"--input-shape", fmt::format("{}={}x{}", facts.input, facts.batch,
                                                     join(image.shape(), "x"))});
  } else if (key == "activation") {
    if (value == "hard-swish") settings.push_back({"--hard-swish"});
    if (value == "relu") settings.push_back({"--rules", "swish-to-relu"});
    return value == "keep" ? "own activations" : value;
  } else if (key == "prune") {
    if (parseShare(value) == 1) return "unpruned";
    settings.push_back({"--prune", value});
  } else if (key.starts_with(kIntoTarget)) {
    settings.push_back({"--set", key.substr(kIntoTarget.size()) + "=" + value});
    return key.substr(key.rfind('.') + 1) + " " + value;
  } else {
    settings.push_back({"--" + key, value, fileExists(value)});
    return std::filesystem::path(value).stem();
  }
  return key + " " + value;
}

/// The flags that go without saying.
void addImplied(const Question& question, const Facts& facts, std::vector<Setting>& settings) {
  const auto has = [&](std::string_view flag) { return isGiven(settings, flag); };
  const auto imply = [&](const char* flag, bool applies) {
    if (applies && !has(flag)) settings.push_back({flag});
  };
  if (!has("-O")) settings.insert(settings.begin(), {"-O"});
  imply("--fit", has("--target") && !facts.hasIntegers);
  imply("--quantize", (has("--target") || has("--arithmetic")) && !facts.hasIntegers);
  const bool approximates = has("--hard-swish") || has("--rules");
  imply("--recover", approximates && has("--calibration") && !has("--quantize") && !has("--prune"));
  if (!has("--quantize") && !has("--prune") && !has("--recover"))
    std::erase_if(settings, [](const Setting& own) { return own.flag == "--calibration"; });
  // A limit below that of ruin only chooses among the results, which are then kept for any other.
  if (question.maxDrop && Loss{.points = *question.maxDrop}.isRuin())
    settings.push_back({"--max-drop", fmt::format("{}", *question.maxDrop)});
}

}  // namespace

Axis Axis::parse(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    fail<UsageError>("--vary takes KEY=A,B, such as size=192,256, not '{}'", text);
  Axis axis{text.substr(0, equals), {""}};
  const std::vector<std::string> keys{"size", "activation", "prune", "arithmetic", "target"};
  if (std::ranges::count(keys, axis.key) == 0 && !axis.key.starts_with(kIntoTarget))
    fail<UsageError>("--vary: the key '{}' is none of {}, or target.PATH{}", axis.key,
                     join(keys, ", "), suggestion(axis.key, keys));
  int depth = 0;  // A value for the target may be a JSON list or object.
  for (const char c : text.substr(equals + 1)) {
    depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    c == ',' && depth == 0 ? void(axis.values.emplace_back()) : axis.values.back().push_back(c);
  }
  const std::vector<std::string> activations{"keep", "hard-swish", "relu"};
  std::set<std::string> seen;
  for (std::string& value : axis.values) {
    value.erase(0, value.find_first_not_of(' ')).erase(value.find_last_not_of(' ') + 1);
    if (value.empty()) fail<UsageError>("--vary {} has an empty value", axis.key);
    if (!seen.insert(value).second) fail<UsageError>("--vary {} has '{}' twice", axis.key, value);
    if (axis.key == "size") parseSize(value);
    if (axis.key == "prune") parseShare(value);
    if (axis.key == "activation" && std::ranges::count(activations, value) == 0)
      fail<UsageError>("--vary activation takes {}, not '{}'{}", join(activations, ", "), value,
                       suggestion(value, activations));
  }
  return axis;
}

void checkQuestion(const Question& question) {
  const Job& job = question.job;
  if (question.models.empty()) throw UsageError("no model was given");
  if (job.samples.empty())
    throw UsageError("--samples PATH is needed to compare the variants; labels are optional");
  if (!(question.budgetMs.value_or(1) > 0)) throw UsageError("--budget-ms takes a time above 0");
  if (!(question.maxDrop.value_or(0) >= 0))
    throw UsageError("--max-drop takes points of accuracy, from 0 up");
  const bool hasTarget = !job.target.empty() || varies(question, "target");
  if (question.budgetMs && !hasTarget) throw UsageError("--budget-ms requires --target");
  size_t count = question.models.size();
  for (const auto& [key, values] : question.axes) {
    if (std::ranges::count(question.axes, key, &Axis::key) > 1)
      fail<UsageError>("--vary has the key '{}' twice", key);
    const std::string flag = key == "size" ? "--input-shape" : "--" + key;
    if (isGiven(job.settings, flag))
      fail<UsageError>("{} and --vary {} contradict each other", flag, key);
    if (key.starts_with(kIntoTarget) && !hasTarget)
      fail<UsageError>("--vary {} requires --target", key);
    count *= values.size();
    if (count > kMostVariants)
      fail<UsageError>("that makes more than {} variants", withCommas(kMostVariants));
  }
}

std::vector<Axis> defaultAxes(const Question& question, const Registry& registry) {
  constexpr int64_t kStep = 32;  // What most networks shrink an image by.
  const Job& job = question.job;
  const Facts facts(question.models[0], job, registry);
  std::vector<Axis> axes;
  if (facts.isQuantized) return axes;
  const bool takesAnySize = isFolder(job.samples) && job.inputShapes.empty() &&
                            (job.calibration.empty() || isFolder(job.calibration));
  if (takesAnySize && facts.image &&
      std::min(facts.image->height, facts.image->width) >= 4 * kStep) {
    Axis& sizes = axes.emplace_back(Axis{"size"});
    for (const double share : {0.6, 0.8, 1.0}) {
      const auto shrunk = [&](int64_t side) {
        return share < 1 ? kStep * std::llround(share * static_cast<double>(side) / kStep) : side;
      };
      Ints sides{shrunk(facts.image->height), shrunk(facts.image->width)};
      if (sides[0] == sides[1]) sides.pop_back();
      if (sizes.values.empty() || sizes.values.back() != join(sides, "x"))
        sizes.values.push_back(join(sides, "x"));
    }
  } else if (!job.calibration.empty() && !job.prune) {
    axes.push_back({"prune", {"1", "0.9", "0.75", "0.5"}});
  }
  if (facts.hasSwish && !facts.hasTable && !isGiven(job.settings, "--hard-swish"))
    axes.push_back({"activation", {"keep", "hard-swish"}});
  return axes;
}

std::vector<Variant> variantsOf(const Question& question, const Registry& registry) {
  size_t each = 1;
  for (const Axis& axis : question.axes) each *= axis.values.size();
  std::vector<Variant> variants;
  for (const std::string& model : question.models) {
    const auto hasItsName = [&](const std::string& other) {
      return fileName(other) == fileName(model);
    };
    const bool isNamed = question.models.size() > 1 || question.axes.empty();
    std::optional<Facts> facts;
    std::string unreadable;
    try {
      facts.emplace(model, question.job, registry);
    } catch (const Error& error) {
      unreadable = error.what();
    }
    for (size_t index = 0; index < each; ++index) {
      Variant variant{.model = model, .settings = question.job.settings, .failure = unreadable};
      std::vector<std::string> parts;
      if (isNamed)
        parts.push_back(std::ranges::count_if(question.models, hasItsName) > 1 ? model
                                                                               : fileName(model));
      size_t step = each;
      for (const auto& [key, values] : question.axes) {
        const std::string& value =
            variant.values.emplace_back(values[index / (step /= values.size()) % values.size()]);
        parts.push_back(fmt::format("{} {}", key, value));
        try {
          if (facts) parts.back() = addValue(key, value, *facts, variant.settings);
        } catch (const Error& error) {
          variant.failure = error.what();
        }
      }
      if (facts) addImplied(question, *facts, variant.settings);
      variant.name = join(parts, ", ");
      variants.push_back(std::move(variant));
    }
  }
  return variants;
}

}  // namespace ceras::explore
