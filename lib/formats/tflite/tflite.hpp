// Reads TensorFlow Lite models. docs/tflite.md says which, and what becomes of them.
#pragma once

#include "ir/model.hpp"

namespace ceras {

bool isTflite(std::string_view bytes);

Model readTflite(std::string_view bytes, const std::string& path, const OpRegistry& ops,
                 const CustomOperators& custom);

}  // namespace ceras
