// ceras-run --draw.
#pragma once

#include "support/folder.hpp"
#include "verify/reading.hpp"

namespace ceras {

class Drawings {
 public:
  /// Throws Error unless the model gives boxes or masks.
  Drawings(const std::string& path, const Model& model, const data::Dataset& set,
           const Tensors& example);

  /// A PNG file for each sample of a batch, from its first output. Any thread may ask.
  std::vector<std::string> drawn(size_t batch, const Tensor& output) const;
  void add(size_t batch, const std::vector<std::string>& files);
  void commit() { folder_.commit(); }

 private:
  const data::Dataset& set_;
  /// Only its inputs.
  Model model_;
  Reading reading_;
  OutputFolder folder_;
  std::set<std::string> names_;
};

}  // namespace ceras
