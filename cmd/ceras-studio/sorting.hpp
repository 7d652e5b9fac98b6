#pragma once

#include "request.hpp"

namespace ceras::studio {

/// Adds files that were opened together, telling models, weights, rules, operators and targets
/// apart by their contents.
void addSorted(Sources& sources, const std::vector<StoredFile>& files);

/// Replaces the file of the same name, if there is one.
void addOrReplace(std::vector<StoredFile>& files, const StoredFile& file);

}  // namespace ceras::studio
