// The model readers, and everything that a model they accept then goes through.
#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "ceras/tool.hpp"
#include "formats/formats.hpp"
#include "report/diagram.hpp"
#include "report/statistics.hpp"
#include "rewrite/driver.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ceras;
  static const Registry registry;
  static const std::string folder =
      std::filesystem::temp_directory_path() / ("ceras-fuzz-" + std::to_string(::getpid()));
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);

  std::vector<std::string> written;
  try {
    Model model =
        parseModel(InputFile::fromMemory({data, data + size}), folder + "/in", registry.ops);
    statisticsOf(model.graph);
    toDot(diagramOf(model.graph));
    PipelineObserver nobody;
    std::vector<PassRecord> records;
    runStage(model, exactPasses(registry.passes), nobody, records);
    for (const char* name : {"/out.json", "/out.onnx"}) {
      saveModel(model, folder + name);
      written.push_back(folder + name);
    }
  } catch (const Error&) {
    return 0;  // A refusal is fine. Any other exception is a finding.
  }
  for (const std::string& path : written) loadModel(path, registry.ops);
  return 0;
}
