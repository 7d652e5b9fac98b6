// Ceras JSON; docs/format.md is its specification.
#pragma once

#include <functional>

#include "formats/formats.hpp"

namespace ceras {

inline constexpr int64_t kCerasJsonVersion = 1;
inline constexpr int64_t kDefaultOpset = 17;
/// How a layer that is passed through names the standard domain.
inline constexpr std::string_view kStandardDomain = "ai.onnx";

Model readCerasJson(std::string_view bytes, const std::string& path, const OpRegistry& ops,
                    const CustomOperators& custom);

/// `weightsPath` is called only if the weights need a file of their own.
void writeCerasJson(const Model& model, const std::string& path,
                    const std::function<std::string()>& weightsPath, const SaveOptions& options);

}  // namespace ceras
