// Operators that a file defines by a body. Shapes, cost, evaluation and export follow from it.
#pragma once

#include "ir/model.hpp"
#include "support/json.hpp"

namespace ceras::rules {

/// Adds the definitions in the list `operators` of `json` to `known`. One that is known already
/// must compute the same, and keeps its shader. `path` is the file that holds `json`.
void readOperators(const Json& json, const std::string& path, const OpRegistry& builtins,
                   CustomOperators& known);
/// The same for an operator file.
void loadOperators(const std::string& path, const OpRegistry& builtins, CustomOperators& known);

}  // namespace ceras::rules
