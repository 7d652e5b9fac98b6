// Finds each layer's weights in a .h5 file, which stores them by name.
#include <algorithm>
#include <set>

#include "formats/keras/layer.hpp"
#include "support/text.hpp"

namespace ceras::keras {
namespace {

/// The variables whose paths differ only in their last part, which is their role.
struct Variables {
  /// The last part but one.
  std::string owner;
  std::vector<std::pair<std::string, Tensor>> byRole;
};

/// In the order in which `weight_names` first lists them.
std::vector<Variables> variablesIn(const Hdf5File& file, const std::string& group) {
  std::vector<std::string> names = file.texts(group, "weight_names");
  for (int part = 0; file.attributes.contains({group, fmt::format("weight_names{}", part)});
       ++part) {
    for (const std::string& name : file.texts(group, fmt::format("weight_names{}", part)))
      names.push_back(name);
  }
  std::vector<Variables> sets;
  std::map<std::string, size_t> byPath;
  for (const std::string& name : names) {
    const auto dataset = file.datasets.find(fmt::format("{}/{}", group, name));
    if (dataset == file.datasets.end()) fail("the file lacks its weight '{}'", name);
    const size_t role = name.rfind('/') + 1;
    const std::string path = name.substr(0, role - (role > 0 ? 1 : 0));
    const auto [entry, isNew] = byPath.try_emplace(path, sets.size());
    if (isNew) sets.push_back({path.substr(path.rfind('/') + 1)});
    sets[entry->second].byRole.emplace_back(name.substr(role, name.find(':', role) - role),
                                            dataset->second);
  }
  // The state of a random generator is integers, under a path that need not name its layer.
  std::erase_if(sets, [](const Variables& set) {
    return std::all_of(set.byRole.begin(), set.byRole.end(), [](const auto& variable) {
      return !variable.second && (variable.first == "StateVar" || variable.first == "Variable");
    });
  });
  return sets;
}

/// Trainable variables are listed first, so their roles tell the layer's own order.
void give(Layer& layer, Variables variables) {
  constexpr std::string_view kRoles =
      " kernel depthwise_kernel pointwise_kernel bias gamma beta moving_mean moving_variance mean"
      " variance count moving_stddev renorm_mean renorm_stddev ";
  const auto place = [&](const auto& variable) { return kRoles.find(" " + variable.first + " "); };
  auto& list = variables.byRole;
  if (isKnown(layer) &&
      std::all_of(list.begin(), list.end(), [&](auto& v) { return place(v) != std::string::npos; }))
    std::sort(list.begin(), list.end(), [&](auto& a, auto& b) { return place(a) < place(b); });
  for (const auto& variable : list) layer.weights.push_back(variable.second);
}

enum class Holds { Nothing, Statistics, Parameters };

Holds holdingsOf(const Layer& layer) {
  const std::string& type = layer.className;
  if (!isKnown(layer)) return Holds::Nothing;
  const bool affine = layer.config.flag("center", true) || layer.config.flag("scale", true);
  if (type == "Normalization")
    return layer.config.find("mean") ? Holds::Nothing : Holds::Statistics;
  if (type == "BatchNormalization") return affine ? Holds::Parameters : Holds::Statistics;
  const bool learns = type.find("Conv") != std::string::npos || type == "Dense" || type == "PReLU";
  return learns || (type == "LayerNormalization" && affine) ? Holds::Parameters : Holds::Nothing;
}

/// The layers of a nested model, or a layer and its activation, whose variables are in one list.
class NestedLayers {
 public:
  explicit NestedLayers(Layer& model) { collect(model, true); }

  bool giveByName(const std::vector<Variables>& sets) {
    std::map<std::string, const Variables*> byOwner;
    std::set<std::string> names;
    for (const Layer* leaf : leaves_) names.insert(lastPart(*leaf));
    for (const Variables& set : sets) {
      if (!names.contains(set.owner) || !byOwner.emplace(set.owner, &set).second) return false;
    }
    for (Layer* leaf : leaves_) {
      if (const auto set = byOwner.find(lastPart(*leaf)); set != byOwner.end())
        give(*leaf, *set->second);
    }
    return true;
  }

  /// For layers that were renamed, or that share a name.
  bool giveByOrder(const std::vector<Variables>& sets) {
    std::erase_if(leaves_, [](const Layer* leaf) { return holdingsOf(*leaf) == Holds::Nothing; });
    std::stable_partition(leaves_.begin(), leaves_.end(), [](const Layer* leaf) {
      return holdingsOf(*leaf) == Holds::Parameters && leaf->config.flag("trainable", true);
    });
    if (thawed_ || leaves_.size() != sets.size()) return false;
    for (size_t i = 0; i < sets.size(); ++i) give(*leaves_[i], sets[i]);
    return true;
  }

 private:
  static std::string lastPart(const Layer& layer) {
    return layer.name.substr(layer.name.rfind('/') + 1);
  }

  void collect(Layer& layer, bool inTrainable) {
    const bool trainable = layer.config.flag("trainable", true);
    if (!layer.isModel) leaves_.push_back(&layer);
    thawed_ = thawed_ || (trainable && !inTrainable && holdingsOf(layer) == Holds::Parameters);
    for (Layer& inner : layer.layers) collect(inner, inTrainable && trainable);
  }

  std::vector<Layer*> leaves_;
  /// A trainable layer is inside a frozen model. Its place in the list depends on Keras's version.
  bool thawed_ = false;
};

}  // namespace

void attachByName(Layer& model, const Hdf5File& file) {
  for (Layer& layer : model.layers) {
    withContext([&] { return layer.describe(); },
                [&] {
                  const auto sets = variablesIn(file, "model_weights/" + layer.name);
                  if (layer.layers.empty()) {
                    for (const Variables& set : sets) give(layer, set);
                  } else if (NestedLayers inner(layer);
                             !inner.giveByName(sets) && !inner.giveByOrder(sets)) {
                    fail("its weights cannot be matched with its layers; save the model as .keras");
                  }
                });
  }
}

}  // namespace ceras::keras
