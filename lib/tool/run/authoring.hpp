// --new-op and --test-op.
#pragma once

#include "webgpu/webgpu.hpp"

namespace ceras {

/// Writes a definition and its shader into the current folder. Never replaces a file.
void writeNewOperator(const std::string& name);

/// Tests the operators of a file, or the registered one of that name. Prints what it finds, and
/// returns whether all passed.
bool testOperators(const std::string& pathOrName, const OpRegistry& ops, bool quiet);

/// Also prints the adapter's name; if `quiet`, only that of one that is no GPU.
std::unique_ptr<webgpu::Gpu> openAnnouncedGpu(bool quiet);

}  // namespace ceras
