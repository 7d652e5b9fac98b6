// The last step of --verify: is the file that was written the model that was verified?
#pragma once

#include "formats/formats.hpp"
#include "verify/check_model.hpp"

namespace ceras {

/// Throws CheckFailed unless the file at `path` opens on its own and is `model`, as saved with
/// `options`. It runs on the samples of the verification.
void expectSavedAs(const Model& model, const std::string& path, const SaveOptions& options,
                   const std::vector<Sample>& samples);

}  // namespace ceras
