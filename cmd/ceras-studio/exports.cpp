#include "exports.hpp"

#include <algorithm>

#include "codegen/vectors.hpp"
#include "report/html/layout.hpp"
#include "support/text.hpp"
#include "support/zip.hpp"

namespace ceras::studio {
namespace {

void addVectors(const Job& job, const Request& request, const Optimized& done,
                const ScratchFolder& scratch, OutputFolder& folder) {
  // As ceras-run gets it, since a file names its values in its own way.
  const std::string saved = scratch.pathOf("model.json");
  saveModel(done.model, saved);
  const Model model = loadModel(saved, *done.model.ops);
  const data::Dataset set(model, {request.vectorInput().value().path},
                          {.preprocessing = job.preprocessing, .forRunning = true});
  vectors::addFiles(vectors::Inference(model, set.batch(0), done.target ? &*done.target : nullptr),
                    {}, folder);
}

std::string zipFolder(const std::filesystem::path& folder) {
  std::map<std::string, std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file())
      paths[entry.path().lexically_relative(folder.parent_path())] = entry.path();
  }
  OutputFile file(folder.string() + ".zip");
  zippedFiles(paths).copyTo(file);
  file.commit();
  return file.path();
}

}  // namespace

std::vector<std::string> formatsOf(const Request& request, const Optimized& done) {
  if (!done.outcome.failure.empty()) return {"dot", "svg"};
  std::vector<std::string> formats{"json", "onnx", "dot", "svg", "cpp"};
  if (request.vectorInput()) formats.emplace_back("vectors");
  return formats;
}

std::vector<std::string> writeExport(const std::string& format, const Request& request,
                                     const Optimized& done, const ScratchFolder& folder) {
  const std::string path = folder.pathOf(request.outputName(format));
  if (std::ranges::count(formatsOf(request, done), format) == 0) {
    fail("{}", done.outcome.failure.empty()
                   ? fmt::format("the result cannot be had as '{}'", format)
                   : "a model that failed its checks is not written");
  }
  if (format == "json" || format == "onnx") return saveModel(done.model, path);
  if (format == "dot" || format == "svg") {
    const std::string dot = toDot(done.after);
    writeFile(path, format == "dot" ? dot : html::runGraphviz("svg", dot));
    return {path};
  }
  const Job& job = request.job();
  {
    OutputFolder files(path, {});
    if (format == "cpp") cpp::addProject(done.model, projectOptionsOf(job, done), files);
    if (format == "vectors") addVectors(job, request, done, ScratchFolder(folder.path()), files);
    files.commit();
  }
  return {zipFolder(path)};
}

}  // namespace ceras::studio
