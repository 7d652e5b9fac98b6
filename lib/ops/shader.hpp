#pragma once

#include "ceras/op.hpp"

namespace ceras::ops {

/// One invocation for each element of the first result, and the numbers of the attributes in the
/// order of `specs`.
ShaderCall defaultShaderCall(const std::vector<AttrSpec>& specs, const OpCall& call,
                             const Types& results);

}  // namespace ceras::ops
