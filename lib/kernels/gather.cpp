#include <algorithm>
#include <cstring>

#include "kernels/kernels.hpp"

namespace ceras::kernels {
namespace {

class Gatherer {
 public:
  Gatherer(const OffsetTables& tables, size_t elementSize, const void* fill, void* y)
      : tables_(tables),
        axes_(tables.size()),
        elementSize_(elementSize),
        fill_(fill),
        y_(static_cast<char*>(y)) {
    // Trailing axes that are read in order become one run.
    for (; axes_ > 0 && continuesRun(tables[axes_ - 1]); --axes_) run_ *= tables[axes_ - 1].size();
  }

  /// `x` is null inside the padding.
  void copy(size_t axis, const char* x) {
    if (axis == axes_) return copyRun(x);
    const bool floats = x && axis + 1 == axes_ && run_ == 1 && elementSize_ == sizeof(float);
    for (const int64_t offset : tables_[axis]) {
      if (floats) {  // A fixed size makes this a plain move.
        std::memcpy(y_, offset == kFill ? fill_ : x + offset * sizeof(float), sizeof(float));
        y_ += sizeof(float);
      } else {
        copy(axis + 1, x && offset != kFill ? x + offset * elementSize_ : nullptr);
      }
    }
  }

 private:
  bool continuesRun(const std::vector<int64_t>& table) const {
    for (size_t i = 0; i < table.size(); ++i) {
      if (table[i] != static_cast<int64_t>(i * run_)) return false;
    }
    return true;
  }

  void copyRun(const char* x) {
    if (x) {
      std::memcpy(y_, x, run_ * elementSize_);
    } else {
      for (size_t i = 0; i < run_; ++i) std::memcpy(y_ + i * elementSize_, fill_, elementSize_);
    }
    y_ += run_ * elementSize_;
  }

  const OffsetTables& tables_;
  size_t axes_;
  size_t run_ = 1;
  size_t elementSize_;
  const void* fill_;
  char* y_;
};

}  // namespace

void gather(const OffsetTables& tables, size_t elementSize, const void* x, const void* fill,
            void* y) {
  if (std::any_of(tables.begin(), tables.end(), [](const auto& table) { return table.empty(); }))
    return;
  Gatherer(tables, elementSize, fill, y).copy(0, static_cast<const char*>(x));
}

}  // namespace ceras::kernels
