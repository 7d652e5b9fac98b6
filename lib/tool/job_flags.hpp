// The flags that shape a job's result, which ceras-opt and ceras-explore share.
#pragma once

#include "pipeline/job.hpp"
#include "tool/flags.hpp"

namespace ceras {

/// The passes' flags and what they do, and then the stages that learn from data.
std::vector<std::pair<std::string, std::string>> passFlags(const PassRegistry& passes);

class JobFlags {
 public:
  /// Adds them to `app`.
  JobFlags(Flags& app, Job& job, const PassRegistry& passes);
  JobFlags(const JobFlags&) = delete;
  JobFlags& operator=(const JobFlags&) = delete;

  /// Call it once the app has read the command line. Throws UsageError.
  void completeJob();

 private:
  void addModel();
  void addPasses();
  void addCircuit();
  void addQuantization();
  void addData();
  void addDetection();
  void noteSettings();

  Flags& app_;
  Job& job_;
  const PassRegistry& passes_;
  std::vector<CLI::Option*> options_;
  std::map<const CLI::Option*, Step> steps_;
  const CLI::Option* rulesOption_ = nullptr;
  std::vector<std::string> shapes_;
  std::vector<std::string> rules_;
  std::string task_;
  std::string camera_;
  std::string cameraFormat_ = "rgb";
  BoxLimits limits_;
  ImageSettings images_;
  bool endsInBoxes_ = false;
};

}  // namespace ceras
