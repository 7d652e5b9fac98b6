// Reads a target file.
#include "target/target.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <sstream>

#include "rules/json_source.hpp"
#include "support/embedded.hpp"
#include "support/files.hpp"
#include "support/json_tree.hpp"

namespace ceras {
EmbeddedFiles exampleTargets();
}

namespace ceras::target {
namespace {

/// An entry of a list goes by its number or its name.
JsonTree& entryOf(JsonTree& parent, const std::string& key) {
  if (parent.is_null() || parent.is_object()) return parent[key];
  for (size_t i = 0; parent.is_array() && i < parent.size(); ++i) {
    if (key == std::to_string(i) || (parent[i].contains("name") && parent[i]["name"] == key))
      return parent[i];
  }
  fail("there is no entry '{}'", key);
}

Json withChanges(Json root, const std::vector<std::string>& changes) {
  for (const std::string& change : changes) {
    const size_t equals = change.find('=');
    if (equals == std::string::npos)
      fail<UsageError>("--set takes KEY=VALUE, such as clock_mhz=300, not '{}'", change);
    JsonTree tree = root.tree();
    JsonTree* place = &tree;
    std::istringstream keys(change.substr(0, equals));
    for (std::string key; std::getline(keys, key, '.');)
      place = withContext([&] { return "--set " + change; }, [&] { return &entryOf(*place, key); });
    const std::string value = change.substr(equals + 1);
    *place = JsonTree::accept(value) ? Json::parse(value).tree() : JsonTree(value);
    root = Json::parse(jsonLine(tree));
  }
  return root;
}

Limit readLimit(const Json& json, const std::string& key) {
  Limit limit;
  if (json.isObject()) {
    json.allowKeys({"min", "max", "multiple_of"});
    ifPresent(json, "min", [&](const Json& n) { limit.min = n.integer(); });
    ifPresent(json, "max", [&](const Json& n) { limit.max = n.integer(); });
    ifPresent(json, "multiple_of", [&](const Json& n) { limit.multipleOf = n.integer(); });
    if (limit.multipleOf < 1) fail("multiple_of must be positive");
    return limit;
  }
  for (const Json& entry : json.isArray() ? json.array() : Json::Array{json}) {
    if (key == "group" && entry.isString() && entry.text() == "depthwise") {
      limit.depthwise = true;
      continue;
    }
    Ints& numbers = limit.allowed.emplace_back();
    for (const Json& n : entry.isArray() ? entry.array() : Json::Array{entry})
      numbers.push_back(n.integer());
  }
  if (limit.allowed.empty() && !limit.depthwise) fail("an empty list allows nothing");
  return limit;
}

double readRate(const Json& object, std::string_view key) {
  double rate = 0;
  ifPresent(object, key, [&](const Json& number) {
    rate = number.real();
    if (!(rate > 0 && rate < 1e18)) fail("it must be a positive number");
  });
  return rate;
}

double readCycles(const Json& object, std::string_view key) {
  double cycles = 0;
  ifPresent(object, key, [&](const Json& number) {
    cycles = number.real();
    if (!(cycles >= 0 && cycles < 1e15)) fail("it must be a number from 0 on");
  });
  return cycles;
}

/// 0 if it is left out.
int64_t readCount(const Json& object, std::string_view key, int64_t most = INT64_MAX) {
  int64_t count = 0;
  ifPresent(object, key, [&](const Json& number) {
    count = number.integer();
    if (count < 1) fail("it must be a positive number");
    if (count > most) fail("it may be at most {}", most);
  });
  return count;
}

bool readSwitch(const Json& object, std::string_view key) {
  int64_t value = 0;
  ifPresent(object, key, [&](const Json& flag) {
    value = flag.integer();
    if (value != 0 && value != 1) fail("it must be true or false");
  });
  return value != 0;
}

/// A profile's path counts from the target's folder.
void readCpu(const Json& root, const std::string& path, Target& target) {
  const double rate = readRate(root, "cpu_macs_per_s");
  if (rate > 0) target.cpuProfile = CpuProfile::atRate(rate);
  ifPresent(root, "cpu_profile", [&](const Json& profile) {
    std::string name = profile.text();
    if (!CpuProfile::isShipped(name))
      name = target.files.emplace_back(std::filesystem::path(path).parent_path() / name);
    target.cpuProfile = CpuProfile::load(name);
  });
  if (target.cpuProfile || target.clockMhz == 0) return;
  target.cpuProfile = CpuProfile::load(CpuProfile::kAssumed);
  target.cpuProfile->basis += ", and assumed since the target has no cpu_profile";
}

/// A target may name types that this model lacks, so a likely typo is only a warning.
std::vector<std::string> readTypes(const Json& json, const std::vector<std::string>& known,
                                   std::vector<std::string>& warnings) {
  std::vector<std::string> types = rules::readLines(json);
  for (std::string& type : types) {
    const auto same = std::find_if(known.begin(), known.end(), [&](const std::string& k) {
      return lowered(k) == lowered(type);
    });
    const std::string hint = same == known.end() ? suggestion(type, known) : "";
    if (same != known.end()) type = *same;
    if (!hint.empty())
      warnings.push_back(fmt::format("the target names the unknown type '{}'{}", type, hint));
  }
  return types;
}

Unit readUnit(const Json& json, const std::vector<std::string>& known,
              std::vector<std::string>& warnings) {
  std::vector<std::string> keys = limitKeys();
  keys.insert(keys.end(), {"name", "doc", "op", "then", "macs_per_cycle", "call", "buffer_bytes",
                           "layout", "weight_buffer_bytes", "job_cycles", "result_cycles",
                           "double_buffer", "queue", "strided"});
  json.allowKeys(keys);
  Unit unit{json.at("name").text(), readTypes(json.at("op"), known, warnings)};
  if (unit.name.empty() || unit.name == "cpu" || unit.name == "free")
    fail("'{}' cannot name a unit", unit.name);
  for (const std::string& key : limitKeys())
    ifPresent(json, key,
              [&](const Json& limit) { unit.limits.emplace_back(key, readLimit(limit, key)); });
  ifPresent(json, "then", [&](const Json& chains) {
    if (!chains.array().empty()) unit.chains.clear();
    for (const Json& chain : chains.array())
      unit.chains.push_back(readTypes(chain, known, warnings));
  });
  unit.macsPerCycle = readRate(json, "macs_per_cycle");
  ifPresent(json, "call", [&](const Json& call) { unit.call = call.text(); });
  constexpr int64_t kLongestQueue = 1024;
  unit.bufferBytes = readCount(json, "buffer_bytes");
  unit.weightBufferBytes = readCount(json, "weight_buffer_bytes");
  unit.jobCycles = readCycles(json, "job_cycles");
  unit.resultCycles = readCycles(json, "result_cycles");
  unit.doubleBuffer = readSwitch(json, "double_buffer");
  unit.queue = readCount(json, "queue", kLongestQueue);
  unit.strided = readSwitch(json, "strided");
  ifPresent(json, "layout", [&](const Json& layout) {
    unit.channelsLast = lowered(layout.text()) == "nhwc";
    if (!unit.channelsLast && lowered(layout.text()) != "nchw")
      fail("it is '{}', and not nchw or nhwc", layout.text());
  });
  return unit;
}

}  // namespace

bool Target::isTimed() const {
  const auto hasRate = [](const Unit& unit) { return unit.macsPerCycle > 0; };
  return clockMhz > 0 && std::any_of(units.begin(), units.end(), hasRate);
}

double Target::transferNs(int64_t bytes) const {
  if (bytes == 0) return 0;
  return nsOf(latencyCycles) +
         (transferMbPerS > 0 ? 1e3 * static_cast<double>(bytes) / transferMbPerS : 0);
}

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  for (const auto& [file, text] : exampleTargets())
    names.emplace_back(file.substr(0, file.rfind('.')));
  return names;
}

std::string targetText(const std::string& path) {
  if (fileExists(path) || path.find_first_of("./") != std::string::npos)
    return std::string(InputFile::open(path)->text());
  for (const auto& [file, text] : exampleTargets()) {
    if (file == path + ".json") return std::string(text);
  }
  fail("the target '{}' is neither a file nor one of {}{}", path, join(targetNames(), ", "),
       suggestion(path, targetNames()));
}

Target loadTarget(const std::string& path, const Model& model, std::vector<std::string>& warnings,
                  const std::vector<std::string>& changes) {
  std::vector<std::string> known{"Conv2D", "Dense", "Relu6", "Rescale", "Table"};
  for (const OpDef& op : model.ops->all()) known.push_back(op.name);
  for (const auto& custom : model.operators) known.push_back(custom->op.name);
  for (const GraphNode& node : model.graph.nodes()) {
    if (!node.op()) known.push_back(node.type());
  }
  const std::string text = targetText(path);
  return withContext(
      [&] { return path; },
      [&] {
        const Json root = withChanges(Json::parse(text), changes);
        checkFileKeys(root,
                      {"name", "units", "free", "clock_mhz", "transfer_mb_s", "arithmetic", "cpu",
                       "cpu_macs_per_s", "cpu_profile", "latency_cycles", "alignment"});
        Target target{root.find("name") ? root.at("name").text() : fileName(path)};
        root.at("units");
        forEachItem(root, "units", "unit", [&](const Json& item) {
          Unit unit = readUnit(item, known, warnings);
          for (const Unit& earlier : target.units) {
            if (earlier.name == unit.name) fail("there is another unit of this name");
          }
          target.units.push_back(std::move(unit));
        });
        ifPresent(root, "free",
                  [&](const Json& types) { target.free = readTypes(types, known, warnings); });
        target.clockMhz = readRate(root, "clock_mhz");
        target.transferMbPerS = readRate(root, "transfer_mb_s");
        ifPresent(root, "arithmetic", [&](const Json& arithmetic) {
          target.arithmetic = quant::Arithmetic::read(arithmetic);
        });
        ifPresent(root, "cpu", [&](const Json& names) { target.cpu = rules::readLines(names); });
        if (fileExists(path)) target.files.push_back(path);
        readCpu(root, path, target);
        target.latencyCycles = readCycles(root, "latency_cycles");
        constexpr int64_t kPage = 4096;
        if (root.find("alignment")) target.alignment = readCount(root, "alignment", kPage);
        if (!std::has_single_bit(static_cast<uint64_t>(target.alignment)))
          fail("'alignment': it must be a power of two");
        return target;
      });
}

}  // namespace ceras::target
