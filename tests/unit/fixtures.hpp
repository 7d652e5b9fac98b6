// What the unit tests share.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Matchers::ContainsSubstring;
#else
#include <catch2/catch.hpp>
inline auto ContainsSubstring(const std::string& text) { return Catch::Contains(text); }
#endif

#include "ceras/tool.hpp"
#include "eval/random.hpp"
#include "formats/formats.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras::test {

inline const Registry& builtins() {
  static const Registry registry;
  return registry;
}

/// From `low` to `high`, both included.
inline int64_t between(Random& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random.bits() % static_cast<uint64_t>(high - low + 1));
}

/// A tensor of Ceras JSON with seeded values around `mean`.
inline std::string randomTensor(const Ints& shape, uint64_t seed, double spread = 0.5,
                                double mean = 0) {
  const auto values = Random(seed).tensor(DType::Float32, shape, spread, mean).values<float>();
  return jsonLine({{"shape", shape}, {"data", jsonList(values, shortest)}});
}

/// `keys` are those of a Ceras JSON model, apart from "format".
inline Model modelOf(const std::string& keys) {
  return parseModel(InputFile::fromMemory(R"({"format": "ceras", )" + keys + "}"), "test.json",
                    builtins().ops);
}

}  // namespace ceras::test
