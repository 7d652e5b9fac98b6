// Ceras JSON; docs/format.md is its specification.
#pragma once

#include "formats/encoded_model.hpp"
#include "formats/formats.hpp"

namespace ceras {

inline constexpr int64_t kCerasJsonVersion = 1;
inline constexpr int64_t kDefaultOpset = 17;
/// How a layer that is passed through names the standard domain.
inline constexpr std::string_view kStandardDomain = "ai.onnx";

Model readCerasJson(std::string_view bytes, const std::string& path, const OpRegistry& ops,
                    const CustomOperators& custom);

EncodedModel encodeCerasJson(const Model& model, const SaveOptions& options);

}  // namespace ceras
