// The self-test's --measure-cpu: how long this CPU takes for each kind of work.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <vector>

#include "runtime.hpp"

namespace ceras::generated {

class CpuMeter : public WorkWatcher {
 public:
  void begin(const char* kind, double work) override {
    const auto now = std::chrono::steady_clock::now();
    if (current_) current_->ns += std::chrono::duration<double, std::nano>(now - start_).count();
    current_ = kind ? &sums_[kind] : nullptr;
    if (current_) current_->work += work;
    start_ = std::chrono::steady_clock::now();
  }

  /// Notes what each kind took in the inference that has just run.
  void endInference() {
    begin(nullptr, 0);
    for (const auto& [kind, sum] : sums_) {
      if (sum.work > 0) rates_[kind].push_back(std::max(sum.ns, 1.0) / sum.work);
    }
    sums_.clear();
  }

  /// For the kinds that it has not seen itself.
  void takeOthersFrom(const CpuMeter& other) {
    rates_.insert(other.rates_.begin(), other.rates_.end());
  }

  /// A target's cpu_profile, with the median of each kind.
  std::string profile() {
    if (rates_.empty()) throw std::runtime_error("the model leaves the CPU nothing to measure");
    std::string text;
    for (auto& [kind, rates] : rates_) {
      std::sort(rates.begin(), rates.end());
      std::array<char, 32> number{};
      std::snprintf(number.data(), number.size(), "%.4g", rates[rates.size() / 2]);
      text += (text.empty() ? "\n    \"" : ",\n    \"") + kind + "\": " + number.data();
    }
    return "{\n  \"version\": 1,\n  \"measured\": true,\n  \"ns\": {" + text + "\n  }\n}\n";
  }

 private:
  struct Sum {
    double ns = 0;
    double work = 0;
  };

  std::map<std::string, Sum> sums_;
  std::map<std::string, std::vector<double>> rates_;
  Sum* current_ = nullptr;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace ceras::generated
