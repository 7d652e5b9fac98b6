// Prints the boxes in one raw RGB frame. It takes the place of main.cpp in a project that was
// emitted with --camera 640x480 --boxes.
#include <cstdint>
#include <cstdio>
#include <fstream>

#include "model.hpp"

int main(int argc, char** argv) {
  static uint8_t frame[480 * 640 * 3];
  static float boxes[100][6];
  if (argc != 2 || !std::ifstream(argv[1]).read(reinterpret_cast<char*>(frame), sizeof frame))
    return 1;
  ceras::generated::Model model(/*threads=*/1, "weights.bin");
  model.run(frame, boxes[0]);
  for (const auto& [left, top, right, bottom, confidence, kind] : boxes) {
    if (confidence > 0)
      std::printf("%.1f %.1f %.1f %.1f %.2f %.0f\n", left, top, right, bottom, confidence, kind);
  }
}
