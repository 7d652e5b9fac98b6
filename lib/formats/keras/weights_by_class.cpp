// Finds each layer's weights in a .keras file, which stores them by class and position.
#include <algorithm>
#include <deque>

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

std::string placeOf(const std::string& folder, const std::string& className, size_t number) {
  return folder + snakeCase(className) + (number > 0 ? fmt::format("_{}/", number) : "/");
}

bool holdsWeights(const Layer& layer) {
  return !layer.weights.empty() ||
         std::any_of(layer.layers.begin(), layer.layers.end(), holdsWeights);
}

void copyWeights(const Layer& from, Layer& to) {
  to.weights = from.weights;
  for (size_t i = 0; i < std::min(from.layers.size(), to.layers.size()); ++i)
    copyWeights(from.layers[i], to.layers[i]);
}

/// A shared layer is stored with its first mention. Keras marks every mention with one id, but
/// misses the first if that is inside a layer or model which it has finished writing.
class Mentions {
 public:
  /// What a mention may repeat: certainly `first`, or perhaps an unmarked layer of its name.
  struct Earlier {
    const Layer* first = nullptr;
    bool isCertain = false;
    bool hasRival = false;
  };

  explicit Mentions(const Layer& model) { note(model); }

  Earlier before(const Layer& layer) const {
    const auto found = earlier_.find(&layer);
    return found == earlier_.end() ? Earlier() : found->second;
  }

 private:
  void note(const Layer& parent) {
    for (const Layer& layer : parent.layers) {
      if (layer.sharedId) {
        const auto [entry, isNew] = marked_.try_emplace(layer.sharedId->unsignedInteger(), &layer);
        earlier_[&layer] =
            isNew ? unmarked_[{layer.className, layer.name}] : Earlier{entry->second, true};
      }
      note(layer);
    }
    for (const Layer& layer : parent.layers) {
      if (layer.sharedId) continue;
      Earlier& namesakes = unmarked_[{layer.className, layer.name}];
      namesakes = {&layer, false, namesakes.first != nullptr};
    }
  }

  std::map<uint64_t, const Layer*> marked_;
  std::map<std::pair<std::string, std::string>, Earlier> unmarked_;
  std::map<const Layer*, Earlier> earlier_;
};

class ClassPaths {
 public:
  ClassPaths(const Layer& model, const Hdf5File& file, bool isKeras3)
      : mentions_(model), file_(file), isKeras3_(isKeras3) {}

  void attach(Layer& layer, const std::string& place) {
    if (!layer.isModel) {
      attachOwn(layer, place + "vars");
      for (Layer& activation : layer.layers) attachOrRepeat(activation, place + "activation/");
    } else if (isKeras3_) {
      attachCounted(layer, place + "layers/");
    } else {
      const std::string before215 = place + "_layer_checkpoint_dependencies/";
      attachInOrder(layer, file_.hasGroupIn(before215) ? before215 : place + "layers/");
    }
  }

 private:
  /// Keras 3 gives every mention a number, and leaves the place of a repeat empty.
  void attachCounted(Layer& model, const std::string& folder) {
    std::map<std::string, size_t> counts;
    for (Layer& layer : model.layers) {
      if (!layer.isOperation)
        attachOrRepeat(layer, placeOf(folder, layer.className, counts[layer.className]++));
    }
  }

  /// Keras 2 makes a group for each first mention. Their numbers rise, with gaps that depend on
  /// the version: 2.13 counts repeats, and counts a layer with weights twice.
  void attachInOrder(Layer& model, const std::string& folder) {
    struct Kind {
      std::deque<std::string> places;
      size_t mentions = 0;
      /// The mentions that are not known to be repeats, and those of them that may be.
      size_t candidates = 0;
      size_t doubtful = 0;
      size_t unstored = 0;
    };
    std::map<std::string, Kind> kinds;
    for (const Layer& layer : model.layers) {
      Kind& kind = kinds[layer.className];
      const Mentions::Earlier earlier = mentions_.before(layer);
      for (const size_t number : {2 * kind.mentions, 2 * kind.mentions + 1}) {
        const std::string place = placeOf(folder, layer.className, number);
        if (file_.hasGroupIn(place)) kind.places.push_back(place);
      }
      ++kind.mentions;
      kind.candidates += earlier.isCertain ? 0 : 1;
      kind.doubtful += earlier.first && !earlier.isCertain ? 1 : 0;
      kind.unstored = kind.candidates - std::min(kind.candidates, kind.places.size());
    }
    for (Layer& layer : model.layers) {
      Kind& kind = kinds[layer.className];
      Mentions::Earlier earlier = mentions_.before(layer);
      if (earlier.isCertain || (earlier.first && kind.unstored > 0)) {
        earlier.hasRival |= !earlier.isCertain && kind.unstored < kind.doubtful;
        repeat(earlier, layer);
      } else if (!kind.places.empty()) {
        attach(layer, kind.places.front());
        kind.places.pop_front();
      }
    }
  }

  void attachOrRepeat(Layer& layer, const std::string& place) {
    const Mentions::Earlier earlier = mentions_.before(layer);
    const bool repeats = earlier.isCertain || (earlier.first && !file_.hasGroupIn(place));
    repeats ? repeat(earlier, layer) : attach(layer, place);
  }

  static void repeat(const Mentions::Earlier& earlier, Layer& layer) {
    if (earlier.hasRival && holdsWeights(*earlier.first))
      fail(
          "{} is shared, but the file does not say with which layer of that name; give the layers "
          "different names",
          layer.describe());
    copyWeights(*earlier.first, layer);
  }

  void attachOwn(Layer& layer, const std::string& group) {
    for (size_t i = 0; file_.datasets.contains(fmt::format("{}/{}", group, i)); ++i)
      layer.weights.push_back(file_.datasets.at(fmt::format("{}/{}", group, i)));
    const std::vector<std::string> owner = file_.texts(group, "name");
    if (!layer.weights.empty() && !owner.empty() && owner[0] != layer.name)
      fail("{}: its place in the file holds the weights of '{}'", layer.describe(), owner[0]);
  }

  Mentions mentions_;
  const Hdf5File& file_;
  bool isKeras3_;
};

}  // namespace

void attachByClass(Layer& model, const Hdf5File& file, bool isKeras3) {
  ClassPaths(model, file, isKeras3).attach(model, "");
}

}  // namespace ceras::keras
