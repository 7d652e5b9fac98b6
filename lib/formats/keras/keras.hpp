// Reads Keras models. docs/keras.md says which, and what becomes of them.
#pragma once

#include "ir/model.hpp"
#include "support/files.hpp"

namespace ceras {

/// An HDF5 file, or a ZIP archive that names one of the entries of a .keras file.
bool looksLikeKeras(std::string_view bytes);

Model readKeras(const std::shared_ptr<const InputFile>& file, const std::string& path,
                const OpRegistry& ops, const CustomOperators& custom);

}  // namespace ceras
