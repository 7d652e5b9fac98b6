// Where one grid cannot hold what enters or leaves a model, its integers begin later or end
// earlier.
#pragma once

#include "quant/harm.hpp"
#include "rewrite/rewriter.hpp"

namespace ceras::quant {

/// Returns the layers that have to stay in float. Some are new: they give each channel the same
/// range for the sake of a layer with weights, which undoes that exactly. With any, the survey and
/// the profiles are out of date.
FloatReasons moveEdges(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
                       const Profiles& profiles, const std::string& pass);

}  // namespace ceras::quant
