// The results that the studio keeps, and how they compare.
#pragma once

#include "explore/comparison.hpp"
#include "request.hpp"
#include "support/json_tree.hpp"

namespace ceras::studio {

struct Run {
  Request request;
  /// As the page sent them.
  JsonTree settings;
  Optimized optimized;
  JsonTree view;
  explore::Row row;
};

class Runs {
 public:
  /// Returns its number. None is used twice.
  int64_t add(Run run, const std::string& title);
  /// Throws Error if it has been cleared.
  const Run& at(int64_t number) const;
  /// Its limits apply from now on, and its variants that gave no run are listed too.
  void noteExploration(explore::Comparison comparison);
  void clear();

  /// Empty if there is nothing to show. A run's link is "#run-N".
  std::string html() const;

 private:
  std::map<int64_t, Run> runs_;
  int64_t count_ = 0;
  explore::Comparison explored_;
};

}  // namespace ceras::studio
