#pragma once

namespace ceras::learn {

/// A quick refit solves a wide layer in parts, on fewer positions. That is as good where only the
/// rounding to 8 bits or more is to be made up for.
enum class Effort { Quick, Thorough };

}  // namespace ceras::learn
