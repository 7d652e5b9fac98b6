#include "plan/arena.hpp"

#include <algorithm>

#include "plan/queues.hpp"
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
  bool isForJobs;
  int64_t offset = 0;
};

/// Largest first, each into the lowest gap that is free for as long as it lives.
int64_t placeBlocks(std::vector<Block>& blocks, bool forJobs) {
  std::vector<Block*> bySize;
  bySize.reserve(blocks.size());
  for (Block& block : blocks) {
    if (block.isForJobs == forJobs) bySize.push_back(&block);
  }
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
  const auto touchAll = [&](size_t step, size_t time) {
    for (const Array& x : plan.steps[step].inputs) touch(x, static_cast<int64_t>(time));
    for (const Array& y : plan.steps[step].outputs) touch(y, static_cast<int64_t>(time));
  };
  for (size_t i = 0; i < plan.steps.size(); ++i) touchAll(i, 2 * i);
  const Queues queues(plan);
  for (const Queues::Job& job : queues.jobs()) {
    // A driver may run the stand-in as late as that.
    for (size_t k = 0; k <= std::get<Circuit>(plan.steps[job.step].work).standIn; ++k)
      touchAll(job.step - k, 2 * job.awaitedAt - 1);
  }
  for (const Layer& layer : plan.layers) {
    for (const Port& result : layer.results)
      touch(result.array, 2 * static_cast<int64_t>(layer.end) - 1);
  }
  return lifetimes;
}

int64_t jobAlignmentOf(const Plan& plan) {
  int64_t alignment = kCacheLine;
  for (const Step& step : plan.steps) {
    if (const auto* job = std::get_if<Circuit>(&step.work))
      alignment = std::max(alignment, job->call.alignment);
  }
  return alignment;
}

Arena::Arena(const Plan& plan) {
  for (const Step& step : plan.steps) {
    if (!std::holds_alternative<Circuit>(step.work)) continue;
    for (const Arrays* arrays : {&step.inputs, &step.outputs}) {
      for (const Array& x : *arrays) {
        if (!x.isConstant()) forJobs.insert(x.buffer.get());
      }
    }
  }
  const int64_t alignment = jobAlignmentOf(plan);
  std::vector<Block> blocks;
  std::unordered_map<const Buffer*, size_t> blockOf;
  for (const Lifetime& life : lifetimesOf(plan)) {
    const bool isShared = isForJobs(*life.buffer);
    const auto endsHere = [&](const Buffer* buffer) {
      return blocks[blockOf.at(buffer)].last == life.first && isForJobs(*buffer) == isShared;
    };
    if (const Buffer* donor = donorOf(plan.steps[life.first / 2], endsHere)) {
      blockOf[life.buffer] = blockOf.at(donor);
      blocks[blockOf.at(donor)].last = life.last;
    } else {
      blockOf[life.buffer] = blocks.size();
      const int64_t grain = isShared ? alignment : kCacheLine;
      blocks.push_back({checkedMul(ceilDiv(life.buffer->bytes(), grain), grain), life.first,
                        life.last, isShared});
    }
  }
  bytes = placeBlocks(blocks, false);
  jobBytes = placeBlocks(blocks, true);
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): no entry depends on another.
  for (const auto& [buffer, block] : blockOf) offsets[buffer] = blocks[block].offset;
}

}  // namespace ceras::plan
