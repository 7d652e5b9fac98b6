// What the studio holds, and what its page can ask of it. It knows nothing of HTTP.
#pragma once

#include <atomic>
#include <mutex>

#include "runs.hpp"

namespace ceras::studio {

inline constexpr uint64_t kUploadLimit = uint64_t{2} << 30U;

/// Any thread may call it. What fails throws Error and changes nothing.
class Workbench {
 public:
  Workbench(const Registry& registry, Sources sources);

  /// The passes, the rule library and the limits.
  JsonTree catalogue() const;
  JsonTree perform(const std::string& action, const std::string& body);
  /// Keeps a file for the next "open" or "data", in `folder` unless that is empty. `fill` writes
  /// its `size` bytes.
  void receive(const std::string& folder, const std::string& name, uint64_t size,
               const std::function<void(OutputFile&)>& fill);
  /// By an id from the answer to "export".
  StoredFile exported(const std::string& id);
  void cancel() { cancelled_ = true; }
  /// Only the user can enter it.
  const ScratchFolder& folder() const { return root_; }
  /// Without the paths of private folders.
  std::string tidied(std::string text) const;

 private:
  struct Opened {
    Model model;
    JsonTree view;
  };

  void adopt(Sources sources);
  JsonTree state() const;
  JsonTree viewOf(const Optimized& done, const Diagram* after) const;
  JsonTree open(const Json& body);
  JsonTree takeData(const Json& body);
  JsonTree preview(const Json& body) const;
  /// Gives `work` a way to tell of its progress, which throws once the user has stopped it.
  JsonTree stoppable(const std::function<void(const Progress&)>& work);
  void keep(Request request, const Json& settings, Optimized done, const std::string& title);
  void run(const Json& body, const Progress& progress);
  void explore(const Json& body, const Progress& progress);
  JsonTree select(int64_t number);
  JsonTree editTarget(const Json& body);
  JsonTree check(const Json& body) const;
  JsonTree keepRules(const Json& body);
  JsonTree exportAs(const std::string& format, int64_t run);
  const Model& modelOn(const Json& body) const;
  std::shared_ptr<const ScratchFolder> newFolder() const;

  const Registry& registry_;
  ScratchFolder root_;
  std::mutex mutex_;
  Sources sources_;
  std::optional<Opened> opened_;
  std::string targetText_;
  Runs runs_;
  /// The number of the run that the page shows, and whether it offers that run's files.
  std::optional<int64_t> shown_;
  bool offersFiles_ = false;
  /// The store of the explorations.
  std::shared_ptr<const ScratchFolder> variants_;
  std::shared_ptr<const ScratchFolder> uploads_;
  uint64_t uploadedBytes_ = 0;
  std::map<std::string, StoredFile> exports_;
  size_t exportCount_ = 0;

  /// These are used while a run holds `mutex_`.
  std::atomic<bool> cancelled_ = false;
  std::mutex activityMutex_;
  std::string activity_;
};

}  // namespace ceras::studio
