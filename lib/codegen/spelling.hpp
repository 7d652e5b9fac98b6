// Values and names as C++ spells them. Whatever a name holds, it stays inside its token.
#pragma once

#include <set>

#include "plan/array.hpp"

namespace ceras::cpp {

/// A string literal. It may also stand in a // comment.
std::string literalOf(std::string_view text);
/// Of type double. It is exact, also for a float.
std::string numberOf(double value);
std::string floatOf(float value);
/// Such as "Type::Float32".
std::string typeOf(DType dtype);
/// Such as "float" or "uint8_t".
std::string elementOf(DType dtype);
/// An initializer of runtime.hpp's Layout.
std::string layoutOf(const plan::Array& x, bool channelsLast = false, bool hasGaps = false);

/// Hands out identifiers that are unique. The prefix keeps them off keywords and macros.
class Identifiers {
 public:
  std::string make(std::string_view prefix, std::string_view name);

 private:
  std::set<std::string> taken_;
};

/// Throws Error unless a global function or namespace, as `kind` says, may have this name.
void checkGlobalName(const std::string& name, std::string_view source, std::string_view kind);

}  // namespace ceras::cpp
