// Labels from a table in a text file. docs/accuracy.md has the rules.
#pragma once

#include "data/labels.hpp"

namespace ceras::data {

/// Throws Error, which says why, wherever the table could mean two things.
Labels labelsInTable(std::string_view text, size_t samples, const ImageFolder* folder);

}  // namespace ceras::data
