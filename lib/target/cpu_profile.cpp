#include "target/cpu_profile.hpp"

#include <algorithm>
#include <cmath>

#include "support/embedded.hpp"
#include "support/files.hpp"
#include "support/json_keys.hpp"

namespace ceras {
EmbeddedFiles cpuProfiles();
}

namespace ceras::target {
namespace {

std::string_view shippedProfile(const std::string& name) {
  for (const auto& [file, text] : cpuProfiles()) {
    if (file == name + ".json") return text;
  }
  return {};
}

/// A kind that it does not list has 0.
CpuProfile readProfile(std::string_view text, const std::string& name) {
  const Json root = Json::parse(text);
  checkFileKeys(root, {"measured", "ns"});
  const bool measured = root.find("measured") && root.at("measured").integer() != 0;
  CpuProfile profile{name, measured                      ? "measured"
                           : CpuProfile::isShipped(name) ? "derived from instruction counts"
                                                         : "not measured"};
  const Json times = root.at("ns");
  inKey("ns", [&] {
    times.allowKeys(plan::chargeNames());
    if (times.object().empty()) fail("it lists no kind of work");
    for (size_t kind = 0; kind < profile.nsForWork.size(); ++kind) {
      ifPresent(times, plan::chargeNames()[kind], [&](const Json& ns) {
        profile.nsForWork[kind] = ns.real();
        if (!(ns.real() > 0 && ns.real() < 1e12)) fail("it must be a positive number");
      });
    }
  });
  return profile;
}

/// Gives the kinds that it lacks the times of `model`, scaled as its own are on average.
void complete(CpuProfile& profile, const CpuProfile& model) {
  const auto lacking = std::ranges::count(profile.nsForWork, 0.0);
  double logarithm = 0;
  for (size_t kind = 0; kind < profile.nsForWork.size(); ++kind) {
    if (profile.nsForWork[kind] > 0)
      logarithm += std::log(profile.nsForWork[kind] / model.nsForWork[kind]);
  }
  const double factor = std::exp(logarithm / static_cast<double>(plan::Charge::kKinds - lacking));
  for (size_t kind = 0; kind < profile.nsForWork.size(); ++kind) {
    if (profile.nsForWork[kind] == 0) profile.nsForWork[kind] = factor * model.nsForWork[kind];
  }
  if (lacking > 0)
    profile.basis +=
        fmt::format(", with {} of work scaled from {}", counted(lacking, "kind"), model.name);
}

}  // namespace

bool CpuProfile::isShipped(const std::string& name) { return !shippedProfile(name).empty(); }

CpuProfile CpuProfile::load(const std::string& nameOrPath) {
  if (isShipped(nameOrPath)) return readProfile(shippedProfile(nameOrPath), nameOrPath);
  if (!fileExists(nameOrPath))
    fail("'{}' is neither a file, nor cortex-a53 or cortex-a9", nameOrPath);
  const auto file = InputFile::open(nameOrPath);
  CpuProfile profile = withContext([&] { return nameOrPath; },
                                   [&] { return readProfile(file->text(), fileName(nameOrPath)); });
  complete(profile, load(kAssumed));
  return profile;
}

CpuProfile CpuProfile::atRate(double macsPerS) {
  return {"cpu_macs_per_s", "one rate for all layers", {}, 1e9 / macsPerS};
}

double CpuProfile::nsOf(const plan::Charge& charge) const {
  return nsForWork[charge.kind] * charge.work + nsForOperation * charge.operations;
}

}  // namespace ceras::target
