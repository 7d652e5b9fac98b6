// The result of a run as files to download.
#pragma once

#include "request.hpp"

namespace ceras::studio {

/// Those that the result can be had in.
std::vector<std::string> formatsOf(const Request& request, const Optimized& done);

/// Writes into `folder` what the request's command would, but a folder as one ZIP file. Returns
/// the paths.
std::vector<std::string> writeExport(const std::string& format, const Request& request,
                                     const Optimized& done, const ScratchFolder& folder);

}  // namespace ceras::studio
