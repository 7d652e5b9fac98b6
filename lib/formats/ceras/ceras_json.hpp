// Ceras JSON; docs/format.md is its specification.
#pragma once

#include "formats/encoded_model.hpp"
#include "formats/formats.hpp"

namespace ceras {

/// Version 2 adds the integer layers. A model with none is written as version 1.
inline constexpr int64_t kCerasJsonVersion = 2;
inline constexpr int64_t kDefaultOpset = 17;
/// How a layer that is passed through names the standard domain.
inline constexpr std::string_view kStandardDomain = "ai.onnx";

Model readCerasJson(std::string_view bytes, const std::string& path, const OpRegistry& ops,
                    const CustomOperators& custom);

EncodedModel encodeCerasJson(const Model& model, const SaveOptions& options);

}  // namespace ceras
