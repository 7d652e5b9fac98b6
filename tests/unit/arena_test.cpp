// Buffers may share memory only if no step can tell. Plans are played on a mock memory to see.
#include "plan/arena.hpp"

#include "fixtures.hpp"

namespace ceras::test {
namespace {

using plan::Arena;
using plan::Array;
using plan::Buffer;
using plan::Plan;

Array square(int64_t side, DType dtype = DType::Float32, Buffer::Kind kind = Buffer::Scratch) {
  return Array::over(std::make_shared<Buffer>(Buffer{kind, dtype, side * side}), {side, side},
                     {0, 1});
}

/// Adds a step, and returns its output. The arena does not look at a step's work.
Array addStep(Plan& plan, const plan::Arrays& inputs, const Array& output, bool inPlace = false) {
  plan.steps.push_back({{}, inputs, {output}, inPlace});
  return output;
}

void endLayer(Plan& plan, const Array& result) {
  plan.layers.push_back({.end = plan.steps.size(), .results = {{"", result}}});
}

/// Knows, for each byte of an arena, which element of which buffer was last written there.
class Memory {
 public:
  explicit Memory(const Arena& arena) : arena_(arena), owners_(arena.bytes) {}

  void write(const Array& x, int64_t index) {
    for (Owner& owner : bytesOf(x, index)) owner = {x.buffer.get(), position(x, index)};
  }
  void read(const Array& x, int64_t index) {
    for (const Owner& owner : bytesOf(x, index))
      spoiled += owner != Owner{x.buffer.get(), position(x, index)} ? 1 : 0;
  }
  void readAll(const Array& x) {
    for (int64_t i = 0; x && i < x.size(); ++i) read(x, i);
  }

  /// How many bytes were overwritten before they were read.
  int64_t spoiled = 0;

 private:
  using Owner = std::pair<const Buffer*, int64_t>;

  static int64_t position(const Array& x, int64_t index) {
    return x.offset + index / x.shape[1] * x.strides[0] + index % x.shape[1] * x.strides[1];
  }
  std::span<Owner> bytesOf(const Array& x, int64_t index) {
    if (!x || x.buffer->kind != Buffer::Scratch) return {};
    const int64_t width = bitsOf(x.dtype()) / 8;
    return std::span(owners_).subspan(
        arena_.offsets.at(x.buffer.get()) + position(x, index) * width, width);
  }

  const Arena& arena_;
  std::vector<Owner> owners_;
};

/// A step in place goes element by element. Any other may write all before it reads anything.
int64_t spoiledBytes(const Plan& plan, const Arena& arena) {
  Memory memory(arena);
  size_t next = 0;
  for (const plan::Layer& layer : plan.layers) {
    for (; next < layer.end; ++next) {
      const plan::Step& step = plan.steps[next];
      for (const Array& y : step.outputs) {
        for (int64_t i = 0; i < y.size(); ++i) {
          for (size_t k = 0; step.inPlace && k < step.inputs.size(); ++k)
            memory.read(step.inputs[k], i);
          memory.write(y, i);
        }
      }
      for (size_t k = 0; !step.inPlace && k < step.inputs.size(); ++k)
        memory.readAll(step.inputs[k]);
    }
    memory.readAll(layer.results[0].array);
  }
  return memory.spoiled;
}

/// `x` as it is or transposed, and cut or repeated to the size.
Array randomView(Random& random, Array x, int64_t side) {
  if (between(random, 0, 3) == 0) x = x.transposed({1, 0});
  for (const int64_t axis : {0, 1}) {
    const int64_t count = x.shape[axis] < side || between(random, 0, 9) == 0 ? 1 : side;
    x = x.sliced(axis, between(random, 0, x.shape[axis] - count), count);
  }
  return x.expanded({side, side});
}

Plan randomPlan(Random& random) {
  const auto randomSquare = [&] {
    constexpr std::array kSides{3, 5, 5, 5, 8};
    constexpr std::array kTypes{DType::Int8, DType::Float32, DType::Float32, DType::Float32};
    const int64_t side = kSides[between(random, 0, 4)];
    const Array x = square(side, kTypes[between(random, 0, 3)]);
    return between(random, 0, 3) == 0 ? x.transposed({1, 0}) : x;
  };
  Plan plan;
  plan::Arrays made{square(5, DType::Float32, Buffer::Input)};
  const auto recent = [&] {
    return made[std::max<int64_t>(std::ssize(made) - between(random, 1, 4), 0)];
  };
  for (int i = 0; i < 16; ++i) {
    const Array y = randomSquare();
    plan::Arrays inputs(between(random, 1, 3));
    for (Array& x : inputs) x = randomView(random, recent(), y.shape[0]);
    const int64_t kind = between(random, 0, 5);
    if (kind == 0) {  // Filled in two steps, as a Concat is.
      addStep(plan, inputs, y.sliced(0, 0, 1));
      addStep(plan, {recent(), Array()}, y.sliced(0, 1, y.shape[0] - 1));
    } else {
      addStep(plan, inputs, y, kind > 2);
    }
    if (kind == 1) made.push_back(plan.steps.back().outputs.emplace_back(randomSquare()));
    made.push_back(y);
    if (i == 15 || between(random, 0, 2) == 0) endLayer(plan, recent());
  }
  return plan;
}

TEST_CASE("nothing in an arena is overwritten before its last reader") {
  int64_t shared = 0;
  int64_t apart = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Plan plan = randomPlan(random);
    const Arena arena(plan);
    for (const auto& [buffer, offset] : arena.offsets) {
      REQUIRE(offset % 64 == 0);
      REQUIRE(offset + buffer->bytes() <= arena.bytes);
      apart += buffer->bytes();
    }
    REQUIRE(spoiledBytes(plan, arena) == 0);
    shared += arena.bytes;
  }
  CHECK(2 * shared < apart);
}

TEST_CASE("a chain needs room for two buffers, or for one if it runs in place") {
  for (const bool inPlace : {false, true}) {
    Plan plan;
    Array x = square(8, DType::Float32, Buffer::Input);
    for (int i = 0; i < 5; ++i) endLayer(plan, x = addStep(plan, {x}, square(8), inPlace));
    addStep(plan, {x}, square(8, DType::Float32, Buffer::Output));
    const Arena arena(plan);
    CHECK(arena.bytes == (inPlace ? 256 : 512));
    CHECK(arena.offsets.size() == 5);
  }
}

TEST_CASE("a step takes over only an input that ends there and lies like its output") {
  const Array x = square(8);
  const auto takesOver = [&](const plan::Arrays& inputs, const Array& y, bool readAgain = false) {
    Plan plan;
    addStep(plan, {}, x);
    addStep(plan, inputs, y, true);
    if (readAgain) addStep(plan, {x}, square(1));
    const Arena arena(plan);
    return arena.offsets.at(x.buffer.get()) == arena.offsets.at(y.buffer.get());
  };
  CHECK(takesOver({x, x}, square(8)));
  CHECK(takesOver({x.transposed({1, 0})}, square(8).transposed({1, 0})));
  CHECK_FALSE(takesOver({x}, square(8), true));
  CHECK_FALSE(takesOver({x, x.transposed({1, 0})}, square(8)));
  CHECK_FALSE(takesOver({x, x.sliced(0, 0, 1).expanded({8, 8})}, square(8)));
  CHECK_FALSE(takesOver({x}, square(8, DType::Float64)));
  CHECK_FALSE(takesOver({Array{x.buffer, {4, 4}, {4, 1}, 8}}, square(4)));
}

TEST_CASE("small buffers fill the gap that a large one leaves") {
  Plan plan;
  const Array kept = addStep(plan, {addStep(plan, {}, square(16))}, square(8));
  plan::Arrays all{kept};
  for (int i = 0; i < 3; ++i) all.push_back(addStep(plan, {kept}, square(8)));
  addStep(plan, all, square(8));
  CHECK(Arena(plan).bytes == 1024 + 256);
}

TEST_CASE("a layer's result outlives the layer's last step") {
  Plan plan;
  const Array result = addStep(plan, {}, square(2));
  const Array later = addStep(plan, {result}, square(2), true);
  endLayer(plan, result);
  const std::vector<plan::Lifetime> lifetimes = plan::lifetimesOf(plan);
  REQUIRE(lifetimes.size() == 2);
  CHECK(lifetimes[0].buffer == result.buffer.get());
  CHECK(Ints{lifetimes[0].first, lifetimes[0].last} == Ints{0, 3});
  CHECK(lifetimes[1].buffer == later.buffer.get());
  CHECK(Ints{lifetimes[1].first, lifetimes[1].last} == Ints{2, 2});
  CHECK(Arena(plan).bytes == 128);
}

TEST_CASE("an arena too large to address is an error") {
  Plan plan;
  plan::Arrays all;
  for (int i = 0; i < 8; ++i) all.push_back(addStep(plan, all, square(int64_t{1} << 29U)));
  CHECK_THROWS_AS(Arena(plan), Error);
}

}  // namespace
}  // namespace ceras::test
