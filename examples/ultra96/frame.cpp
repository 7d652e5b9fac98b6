// Runs the emitted model on the simulated engine, and writes what that took as JSON.
// Usage, in the folder of the emitted code: frame OUTPUT.json ESTIMATED_CYCLES [--stall]
#include <fstream>
#include <iostream>
#include <vector>

#include "model.hpp"
#include "reference.hpp"
#include "simulator.hpp"

namespace {

namespace model = ceras::generated;
using Outputs = std::vector<std::vector<std::byte>>;

/// On the first input of the self-test, which follows a header in its file.
Outputs infer(model::Model& network, const std::byte* reference, model::LayerWatcher* watcher) {
  std::vector<const void*> inputs;
  for (const model::Port& port : model::kInputs) {
    inputs.push_back(reference + 64);
    reference += (port.layout.bytes + 63) / 64 * 64;
  }
  Outputs outputs;
  std::vector<void*> addresses;
  addresses.reserve(model::kOutputs.size());
  for (const model::Port& port : model::kOutputs)
    addresses.push_back(outputs.emplace_back(port.layout.bytes).data());
  network.runAll(inputs.data(), addresses.data(), watcher);
  return outputs;
}

/// What the model asks of its allocator.
size_t dmaBytes() {
  struct Tally {
    std::vector<ceras::kernels::Memory> blocks;
    size_t bytes = 0;
  };
  static Tally tally;
  model::ModelOptions options;
  options.allocate = [](size_t bytes, void* /*user*/) -> void* {
    tally.bytes += bytes + 64;
    return tally.blocks.emplace_back(bytes).data();
  };
  const model::Model network(options);
  return tally.bytes;
}

int runFrame(const std::vector<std::string>& arguments) {
  const auto reference =
      model::readFile("reference.bin", model::kReferenceId, model::kReferenceBytes);
  model::Model onCpu;
  const Outputs wanted = infer(onCpu, reference.data(), nullptr);

  const size_t bytes = dmaBytes();
  Simulator board(bytes, arguments.size() > 2);
  model::Model network(board.options());
  board.flushed = 0;
  // The first frame finds no right results lying about, and moves no more than it has to.
  const bool sameOutputs = infer(network, reference.data(), nullptr) == wanted;
  const uint32_t cycles = board.read(Board::kCycles);
  const std::string traffic = ", \"bus_bytes\": " + std::to_string(board.moved()) +
                              ", \"flushed_bytes\": " + std::to_string(board.flushed) +
                              ", \"invalidated_bytes\": " + std::to_string(board.invalidated) +
                              ", \"dma_bytes\": " + std::to_string(bytes);
  // The second holds each layer against ceras-opt's evaluator, which knows of no tiles.
  model::LayerTest layers(model::kLayerFacts.data(), reference.data(), 0);
  infer(network, reference.data(), &layers);
  if (layers.firstWrong()) std::cout << "The first wrong layer is " << layers.firstWrong() << ".\n";

  const bool equal = sameOutputs && !layers.firstWrong();
  const std::string json = std::string("{\"equal\": ") + (equal ? "true" : "false") +
                           ", \"cycles\": " + std::to_string(cycles) +
                           ", \"estimated_cycles\": " + arguments.at(1) + traffic + "}\n";
  std::cout << json;
  if (!(std::ofstream(arguments[0]) << json << std::flush))
    throw std::runtime_error("cannot write " + arguments[0]);
  return equal ? 0 : 3;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return runFrame({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
