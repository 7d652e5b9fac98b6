// Settings that several programs take in the same words.
#pragma once

#include "ends.hpp"

namespace ceras {

/// How images become inputs, as people type it. An empty word is the default.
struct ImageSettings {
  struct Word {
    /// The flag, without its dashes.
    const char* name;
    std::string ImageSettings::*member;
    const char* kind;
    const char* meaning;
  };
  static std::span<const Word> words();

  /// Throws UsageError.
  data::Preprocessing read() const;

  std::string preset;
  std::string mean;
  std::string deviation;
  std::string range;
  std::string resize;
  std::string cropFraction;
  std::string interpolation;
  std::string size;
  bool bgr = false;
};

/// These throw UsageError.
Task parseTask(const std::string& name);
passes::Camera parseCamera(const std::string& size, const std::string& format);
void checkBoxLimits(const BoxLimits& limits);

/// Throws UsageError for a number that --threads does not take.
void checkThreads(int threads);

}  // namespace ceras
