// Strided views, against arrays that list where each of their elements lies.
#include "plan/array.hpp"

#include <numeric>

#include "fixtures.hpp"

namespace ceras::test {
namespace {

using plan::Array;

int64_t countOf(const Ints& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

/// What `f` gives for each index of the shape, in row-major order.
Ints tabulate(const Ints& shape, const std::function<int64_t(Ints)>& f) {
  Ints results(countOf(shape));
  Ints index(shape.size());
  for (int64_t& result : results) {
    result = f(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
  return results;
}

Ints positionsOf(const Array& x) {
  return tabulate(x.shape, [&](const Ints& index) {
    return std::inner_product(index.begin(), index.end(), x.strides.begin(), x.offset);
  });
}

/// The oracle. It has no strides.
struct Listed {
  Ints shape;
  Ints positions;

  int64_t at(const Ints& index) const {
    int64_t flat = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + index[axis];
    return positions.at(flat);
  }
  Listed transposed(const Ints& permutation) const {
    Ints target;
    for (const int64_t axis : permutation) target.push_back(shape[axis]);
    return {target, tabulate(target, [&](const Ints& index) {
              Ints source(index.size());
              auto next = index.begin();
              for (const int64_t axis : permutation) source[axis] = *next++;
              return at(source);
            })};
  }
  Listed sliced(int64_t axis, int64_t first, int64_t count, int64_t step) const {
    Ints target = shape;
    target[axis] = count;
    return {target, tabulate(target, [&](Ints index) {
              index[axis] = first + index[axis] * step;
              return at(index);
            })};
  }
  Listed expanded(const Ints& target) const {
    return {target, tabulate(target, [&](Ints index) {
              index.erase(index.begin(), index.end() - std::ssize(shape));
              for (size_t axis = 0; axis < shape.size(); ++axis) index[axis] %= shape[axis];
              return at(index);
            })};
  }
  /// Only one set of strides can fit: the distances from the first element to its neighbours.
  bool hasStrides() const {
    Ints strides;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Ints neighbour(shape.size());
      neighbour[axis] = 1 % shape[axis];
      strides.push_back(at(neighbour) - positions[0]);
    }
    return positionsOf({nullptr, shape, strides, positions[0]}) == positions;
  }
  bool isConsecutive() const {
    const auto jumps = [](int64_t a, int64_t b) { return b != a + 1; };
    return std::adjacent_find(positions.begin(), positions.end(), jumps) == positions.end();
  }
};

Array whole(const Ints& shape, const Ints& order) {
  const plan::Buffer buffer{plan::Buffer::Scratch, DType::Float32, countOf(shape)};
  return Array::over(std::make_shared<plan::Buffer>(buffer), shape, order);
}

Ints randomOrder(Random& random, int64_t rank) {
  Ints order;
  for (int64_t axis = 0; axis < rank; ++axis)
    order.insert(order.begin() + between(random, 0, axis), axis);
  return order;
}

Ints randomShapeOf(Random& random, int64_t count) {
  Ints shape(between(random, 1, 4), 1);
  for (int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor)
      shape[between(random, 0, std::ssize(shape) - 1)] *= factor;
  }
  return shape;
}

/// The same few random transposes, slices and broadcasts, done both ways.
std::pair<Array, Listed> randomView(Random& random) {
  const Ints shape = randomShapeOf(random, 12 * between(random, 1, 4));
  Array view = whole(shape, plan::rowMajor(std::ssize(shape)));
  Listed listed{shape, Ints(countOf(shape))};
  std::iota(listed.positions.begin(), listed.positions.end(), 0);
  for (int64_t left = between(random, 0, 4); left > 0; --left) {
    const int64_t kind = between(random, 0, 4);
    if (kind < 2) {
      const Ints permutation = randomOrder(random, view.rank());
      view = view.transposed(permutation);
      listed = listed.transposed(permutation);
    } else if (kind < 4) {
      const int64_t axis = between(random, 0, view.rank() - 1);
      const int64_t first = between(random, 0, listed.shape[axis] - 1);
      const int64_t step = between(random, 1, 2) * (kind == 2 ? 1 : -1);
      const int64_t room = step > 0 ? listed.shape[axis] - 1 - first : first;
      const int64_t count = between(random, 1, 1 + room / std::abs(step));
      view = view.sliced(axis, first, count, step);
      listed = listed.sliced(axis, first, count, step);
    } else {
      Ints target = listed.shape;
      target.insert(target.begin(), between(random, 0, 1), 1);
      for (int64_t& size : target) size = size == 1 ? between(random, 1, 3) : size;
      view = view.expanded(target);
      listed = listed.expanded(target);
    }
  }
  return {view, listed};
}

constexpr uint64_t kSeeds = 1000;

TEST_CASE("a view reads the elements that copying would have gathered") {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto [view, listed] = randomView(random);
    REQUIRE(view.shape == listed.shape);
    REQUIRE(positionsOf(view) == listed.positions);
  }
}

TEST_CASE("a view is dense in an order exactly if its elements follow each other in it") {
  uint64_t dense = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto [view, listed] = randomView(random);
    const Ints order = randomOrder(random, view.rank());
    REQUIRE(view.isDense(order) == listed.transposed(order).isConsecutive());
    dense += view.isDense(order) ? 1 : 0;

    // If any order has no gaps, the view's own order is one.
    Listed sorted = listed;
    std::sort(sorted.positions.begin(), sorted.positions.end());
    const bool ascends = listed.positions[0] == sorted.positions[0];
    REQUIRE(view.isDense(view.order()) == (ascends && sorted.isConsecutive()));
  }
  CHECK(dense > kSeeds / 10);
  CHECK(dense < kSeeds * 9 / 10);
}

TEST_CASE("a reshape is a view exactly if strides can express it, and else names an order") {
  uint64_t refused = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto [view, listed] = randomView(random);
    const Ints target = randomShapeOf(random, view.size());
    Ints order;
    const std::optional<Array> result = view.reshaped(target, &order);
    REQUIRE(result.has_value() == Listed{target, listed.positions}.hasStrides());
    if (result) {
      REQUIRE(result->shape == target);
      REQUIRE(positionsOf(*result) == listed.positions);
      continue;
    }
    ++refused;
    const Ints axes = plan::rowMajor(view.rank());
    REQUIRE(std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()));
    REQUIRE(Listed{target, positionsOf(whole(view.shape, order))}.hasStrides());
  }
  CHECK(refused > kSeeds / 10);
  CHECK(refused < kSeeds * 9 / 10);
}

TEST_CASE("a copy made for a reshape keeps the channels last") {
  const Array image = whole({2, 3, 4, 5}, plan::channelsLast(4));
  CHECK(image.strides == Ints{60, 1, 15, 3});
  Ints order;
  CHECK_FALSE(image.sliced(3, 0, 4).reshaped({2, 3, 16}, &order));
  CHECK(order == Ints{0, 2, 3, 1});
}

TEST_CASE("an axis that is reversed, repeats or has one element keeps its place in the order") {
  const Array image = whole({2, 3, 4, 5}, {0, 2, 3, 1});
  CHECK(image.sliced(2, 3, 4, -1).order() == Ints{0, 2, 3, 1});
  CHECK(whole({1, 3, 1, 5}, {0, 1, 2, 3}).order() == Ints{0, 1, 2, 3});
  CHECK(whole({3, 1, 1}, {0, 1, 2}).expanded({2, 3, 4, 5}).order() == Ints{0, 1, 2, 3});
}

TEST_CASE("an empty view stays inside its buffer, and takes any empty shape") {
  const Array empty = whole({2, 3}, {1, 0}).sliced(1, 7, 0);
  CHECK(empty.offset == 0);
  CHECK(empty.reshaped({0, 5, 4}).value().shape == Ints{0, 5, 4});
}

TEST_CASE("a view of a shape that does not fit is an error") {
  const Array x = whole({2, 3}, {0, 1});
  CHECK_THROWS_WITH(x.reshaped({7}), ContainsSubstring("cannot reshape"));
  for (const Ints& target : {Ints{3}, Ints{2, 1}, Ints{2, 3, 2}})
    CHECK_THROWS_WITH(x.expanded(target), ContainsSubstring("does not broadcast"));
}

}  // namespace
}  // namespace ceras::test
