// The keys of an operator's definition that concern its shader.
#pragma once

#include "rules/interpreter.hpp"
#include "support/json.hpp"

namespace ceras::rules {

/// Reads `wgsl`, `wgsl_source`, `dispatch` and `shapes` into `custom`, whose operands and params
/// are known. `path` is the file that holds `json`. A shader that is missing or wrong is an error
/// only where it is used.
void readShader(const Json& json, const std::string& path, const Vocabulary& vocabulary,
                CustomOperator& custom);

/// The same keys, with the shader itself, for a saved model.
void addShader(JsonTree& keys, const Json& json, const CustomOperator& custom);

}  // namespace ceras::rules
