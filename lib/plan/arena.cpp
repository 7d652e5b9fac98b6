#include "plan/arena.hpp"

#include <algorithm>

#include "support/checked.hpp"

namespace ceras::plan {
namespace {

/// The input whose buffer can hold the step's output, because it is read only where it is written.
const Buffer* donorOf(const Step& step, const std::function<bool(const Buffer*)>& endsHere) {
  if (!step.inPlace) return nullptr;
  const Array& y = step.outputs[0];
  const auto liesLikeOutput = [&](const Array& x) {
    return x.dtype() == y.dtype() && x.buffer->count == y.size() && x.isDense(y.order());
  };
  for (const Array& x : step.inputs) {
    const auto allows = [&](const Array& z) { return z.buffer != x.buffer || liesLikeOutput(z); };
    if (x.buffer->kind == Buffer::Scratch && endsHere(x.buffer.get()) &&
        std::all_of(step.inputs.begin(), step.inputs.end(), allows))
      return x.buffer.get();
  }
  return nullptr;
}

/// Memory that one buffer after another takes over.
struct Block {
  int64_t bytes;
  int64_t first;
  int64_t last;
  int64_t offset = 0;
};

/// Largest first, each into the lowest gap that is free for as long as it lives.
int64_t placeBlocks(std::vector<Block>& blocks) {
  std::vector<Block*> bySize;
  bySize.reserve(blocks.size());
  for (Block& block : blocks) bySize.push_back(&block);
  std::stable_sort(bySize.begin(), bySize.end(),
                   [](const Block* a, const Block* b) { return a->bytes > b->bytes; });
  std::vector<Block> placed;  // By offset.
  int64_t total = 0;
  for (Block* block : bySize) {
    for (const Block& other : placed) {
      if (other.offset >= checkedAdd(block->offset, block->bytes)) break;
      if (other.first <= block->last && block->first <= other.last)
        block->offset = std::max(block->offset, other.offset + other.bytes);
    }
    const auto lower = [](const Block& a, const Block& b) { return a.offset < b.offset; };
    placed.insert(std::upper_bound(placed.begin(), placed.end(), *block, lower), *block);
    total = std::max(total, checkedAdd(block->offset, block->bytes));
  }
  return total;
}

}  // namespace

std::vector<Lifetime> lifetimesOf(const Plan& plan) {
  std::vector<Lifetime> lifetimes;
  std::unordered_map<const Buffer*, size_t> indices;
  const auto touch = [&](const Array& x, int64_t time) {
    if (!x || x.buffer->kind != Buffer::Scratch) return;
    const auto [entry, added] = indices.emplace(x.buffer.get(), lifetimes.size());
    if (added) lifetimes.push_back({x.buffer.get(), time, time});
    lifetimes[entry->second].last = std::max(lifetimes[entry->second].last, time);
  };
  for (int64_t i = 0; i < std::ssize(plan.steps); ++i) {
    for (const Array& x : plan.steps[i].inputs) touch(x, 2 * i);
    for (const Array& y : plan.steps[i].outputs) touch(y, 2 * i);
  }
  for (const Layer& layer : plan.layers) {
    for (const Port& result : layer.results)
      touch(result.array, 2 * static_cast<int64_t>(layer.end) - 1);
  }
  return lifetimes;
}

Arena::Arena(const Plan& plan) {
  std::vector<Block> blocks;
  std::unordered_map<const Buffer*, size_t> blockOf;
  for (const Lifetime& life : lifetimesOf(plan)) {
    const auto endsHere = [&](const Buffer* buffer) {
      return blocks[blockOf.at(buffer)].last == life.first;
    };
    if (const Buffer* donor = donorOf(plan.steps[life.first / 2], endsHere)) {
      blockOf[life.buffer] = blockOf.at(donor);
      blocks[blockOf.at(donor)].last = life.last;
    } else {
      blockOf[life.buffer] = blocks.size();
      blocks.push_back({wholeCacheLines(life.buffer->bytes()), life.first, life.last});
    }
  }
  bytes = placeBlocks(blocks);
  for (const auto& [buffer, block] : blockOf) offsets[buffer] = blocks[block].offset;
}

}  // namespace ceras::plan
