// The contents of an HDF5 file. The HDF5 library stays in hdf5.cpp.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "ceras/tensor.hpp"
#include "support/files.hpp"

namespace ceras::keras {

inline constexpr std::string_view kHdf5Signature = "\x89HDF";

/// Paths have no leading slash; that of the root is empty.
struct Hdf5File {
  /// Links and datasets that lead to other files are never followed. Throws Error.
  explicit Hdf5File(const std::shared_ptr<const InputFile>& file);

  /// The text or texts of a group's attribute; none if it is absent.
  std::vector<std::string> texts(const std::string& group, const std::string& attribute) const;
  /// Whether the path of some group begins with `folder`.
  bool hasGroupIn(const std::string& folder) const;

  /// Floats are views of the file where they lie in one piece. Other datasets are null.
  std::map<std::string, Tensor> datasets;
  std::set<std::string> groups;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> attributes;
};

}  // namespace ceras::keras
