// ValueInfoProto: the names and types that a file declares.
#pragma once

#include "formats/onnx/wire.hpp"
#include "ir/unlinked.hpp"

namespace ceras::onnx {

UnlinkedValue readValueInfo(std::string_view message);
/// As declared, with the inferred type for what the declaration leaves out.
Message encodeValueInfo(const Value& value, const Declaration* declared, bool needsShape);

}  // namespace ceras::onnx
