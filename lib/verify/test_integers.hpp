// Seeded integers for checks. They cover their type's range, or a rule that reads uint8 as int8
// would pass, except where the model takes only some of them.
#pragma once

#include "eval/random.hpp"
#include "ir/graph.hpp"

namespace ceras {

enum class Reach {
  /// 0 and 1, which nearly any model takes.
  Bits,
  /// All values of 8 or 16 bits, and those of a byte for wider types.
  Usual,
  /// The extremes, and every magnitude between them.
  Whole,
};

/// Numbers that `value`, an integer or a bool, could hold.
Tensor testIntegers(const Value& value, DType dtype, const Ints& shape, Reach reach,
                    Random& random);

/// Whether the integer `value` decides an index, an axis or a size.
bool indexes(const Value& value);

}  // namespace ceras
