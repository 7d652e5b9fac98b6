// Finds each layer's weights.
#include <algorithm>
#include <set>

#include "formats/keras/layer.hpp"
#include "support/text.hpp"

namespace ceras::keras {
namespace {

/// As Keras does it: PReLU is p_re_lu, and Conv2DTranspose is conv2d_transpose.
std::string snakeCase(const std::string& name) {
  const auto isIn = [&](size_t at, char first, char last) {
    return at < name.size() && name[at] >= first && name[at] <= last;
  };
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && isIn(i, 'A', 'Z') && (isIn(i - 1, 'a', 'z') || isIn(i + 1, 'a', 'z'))) text += '_';
    text += name[i];
  }
  return lowered(text);
}

class ClassPaths {
 public:
  ClassPaths(const Hdf5File& file, bool isKeras3) : file_(file), isKeras3_(isKeras3) {}

  void attach(Layer& model, const std::string& prefix) {
    std::map<std::string, int> counts;
    for (Layer& layer : model.layers) {
      if (layer.isOperation) continue;
      // A layer that several models share is stored with the first. Only Keras 3 counts it again.
      const Layer* first =
          layer.sharedId
              ? shared_.try_emplace(layer.sharedId->unsignedInteger(), &layer).first->second
              : &layer;
      const std::string stem = snakeCase(layer.className);
      const int number = first == &layer || isKeras3_ ? counts[stem]++ : 0;
      if (first != &layer) {
        copyWeights(*first, layer);
        continue;
      }
      const std::string path =
          fmt::format("{}layers/{}{}/", prefix, stem, number > 0 ? fmt::format("_{}", number) : "");
      layer.isModel ? attach(layer, path) : attachOwn(layer, path + "vars");
    }
  }

 private:
  void attachOwn(Layer& layer, const std::string& group) {
    for (size_t i = 0; file_.datasets.contains(fmt::format("{}/{}", group, i)); ++i)
      layer.weights.push_back(file_.datasets.at(fmt::format("{}/{}", group, i)));
    const std::vector<std::string> owner = file_.texts(group, "name");
    if (!layer.weights.empty() && !owner.empty() && owner[0] != layer.name)
      fail("{}: its place in the file holds the weights of '{}'", layer.describe(), owner[0]);
  }

  static void copyWeights(const Layer& from, Layer& to) {
    to.weights = from.weights;
    for (size_t i = 0; i < std::min(from.layers.size(), to.layers.size()); ++i)
      copyWeights(from.layers[i], to.layers[i]);
  }

  const Hdf5File& file_;
  bool isKeras3_;
  std::map<uint64_t, const Layer*> shared_;
};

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
  return sets;
}

/// Trainable variables are listed first, so their roles tell the layer's own order.
void give(Layer& layer, Variables variables) {
  constexpr std::string_view kRoles =
      " kernel depthwise_kernel pointwise_kernel bias gamma beta moving_mean moving_variance mean"
      " variance count ";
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

/// The layers inside a nested model, whose variables are all in one list.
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
    for (Layer& inner : layer.layers) collect(inner, inTrainable && trainable);
    if (layer.isModel) return;
    leaves_.push_back(&layer);
    thawed_ = thawed_ || (trainable && !inTrainable && holdingsOf(layer) == Holds::Parameters);
  }

  std::vector<Layer*> leaves_;
  /// A trainable layer is inside a frozen model. Its place in the list depends on Keras's version.
  bool thawed_ = false;
};

}  // namespace

void attachByClass(Layer& model, const Hdf5File& file, bool isKeras3) {
  ClassPaths(file, isKeras3).attach(model, "");
}

void attachByName(Layer& model, const Hdf5File& file) {
  for (Layer& layer : model.layers) {
    withContext([&] { return layer.describe(); },
                [&] {
                  const auto sets = variablesIn(file, "model_weights/" + layer.name);
                  if (!layer.isModel) {
                    for (const Variables& set : sets) give(layer, set);
                  } else if (NestedLayers inner(layer);
                             !inner.giveByName(sets) && !inner.giveByOrder(sets)) {
                    fail("its weights cannot be matched with its layers; save the model as .keras");
                  }
                });
  }
}

}  // namespace ceras::keras
