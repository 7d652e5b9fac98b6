// Union-find over the numbers from 0.
#pragma once

#include <cstddef>
#include <vector>

namespace ceras {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count = 0) { add(count); }

  size_t size() const { return parents_.size(); }
  /// So many more, each in a set of its own.
  void add(size_t count) {
    for (; count > 0; --count) parents_.push_back(parents_.size());
  }
  size_t rootOf(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void join(size_t a, size_t b) {
    const size_t root = rootOf(b);
    parents_[rootOf(a)] = root;
  }

 private:
  std::vector<size_t> parents_;
};

}  // namespace ceras
