#include <csignal>
#include <thread>

#include "report/html/layout.hpp"
#include "server.hpp"
#include "support/process.hpp"
#include "tool/flags.hpp"

namespace ceras::studio {
namespace {

/// Until Ctrl+C or the like, after which the destructors remove the private folder.
void serveUntilSignal(Server& server, const sigset_t& signals) {
  std::thread serving([&] { server.serve(); });
  int signal = 0;
  ::sigwait(&signals, &signal);
  server.stop();
  serving.join();
}

/// A page that leads to `address`. Every user of a machine can see a browser's command line, so the
/// token goes into a file that only its owner can read.
std::string writeRedirect(const ScratchFolder& folder, const std::string& address) {
  std::string path = folder.pathOf("ceras-studio.html");
  writeFile(path, fmt::format("<!doctype html><title>ceras-studio</title>"
                              "<meta http-equiv=\"refresh\" content=\"0;url={0}\">"
                              "<a href=\"{0}\">Open ceras-studio</a>\n",
                              address));
  return path;
}

int runStudio(int argc, const char* const* argv) {
  std::string model;
  std::string target;
  std::vector<std::string> rules;
  std::vector<std::string> operators;
  std::map<std::string, std::string> data;
  int port = 0;
  bool noBrowser = false;
  Flags flags("ceras-studio", "Optimizes a model in the browser, and shows what changed.",
              "Example:\n  ceras-studio yolov5n.onnx --target board.json");
  flags.addValue("MODEL", model, "", "A model to open");
  flags.addFile("--rules", rules, "List a rule file among the passes");
  flags.addFile("--ops", operators, "Load operator definitions");
  flags.addFile("--target", target, "Place each layer on this circuit or on the CPU");
  flags.addValue("--calibration", data["calibration"], "PATH", "Images or an array to learn from");
  flags.addValue("--samples", data["samples"], "PATH", "Images or an array to measure on");
  flags.addFile("--labels", data["labels"], "The samples' classes")->needs("--samples");
  flags.addValue("--port", port, "N", "Listen on this port; by default on any free one");
  flags.add_flag("--no-browser", noBrowser, "Only print the address");
  if (const std::string text = flags.read(argc, argv, "open one model at a time"); !text.empty()) {
    answer(text);
    return kDone;
  }
  if (port < 0 || port > UINT16_MAX) throw UsageError("--port takes a number from 0 to 65535");
  html::requireGraphviz();

  Sources sources;
  if (!model.empty()) sources.model = {model, model};
  if (!target.empty()) sources.target = {target, target};
  for (const std::string& path : rules) sources.rules.push_back({path, path});
  for (const std::string& path : operators) sources.operators.push_back({path, path});
  for (const auto& [role, path] : data) {
    if (!path.empty()) sources.data[role] = {path, path};
  }
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const Registry registry;
  Workbench workbench(registry, std::move(sources));
  Server server(workbench, port);
  answer(server.address() + "\n");
  say("ceras-studio is at this address. Ctrl+C ends it.\n");
  if (!noBrowser && !launch({"xdg-open", writeRedirect(workbench.folder(), server.address())}))
    say("No browser could be started; open the address yourself.\n");
  serveUntilSignal(server, signals);
  return kDone;
}

}  // namespace
}  // namespace ceras::studio

int main(int argc, char** argv) {
  return ceras::runProgram("ceras-studio", [&] { return ceras::studio::runStudio(argc, argv); });
}
