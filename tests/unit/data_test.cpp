// From files to a model's input. tests/interop holds the resizing to Pillow's and OpenCV's.
#include "data/label_table.hpp"
#include "data/orientation.hpp"
#include "data/table.hpp"
#include "fixtures.hpp"
#include "pipeline/settings.hpp"

namespace ceras::test {
namespace {

/// A decoded image, which has three channels.
Tensor greys(int64_t height, int64_t width, const Ints& levels) {
  Ints values;
  for (const int64_t level : levels) values.insert(values.end(), 3, level);
  return Tensor::of({height, width, 3}, values).as(DType::UInt8);
}

TEST_CASE("each of TIFF's orientations is turned upright") {
  const std::vector<Ints> upright{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                  {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                  {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int number = 1; number <= 8; ++number) {
    CHECK(data::upright(greys(2, 3, upright[0]), number) ==
          greys(number <= 4 ? 2 : 3, number <= 4 ? 3 : 2, upright[number - 1]));
  }
}

TEST_CASE("an image of any size is resized to the model's, and one colour stays that colour") {
  const data::ImageLayout layout{.channels = 3, .height = 6, .width = 9};
  Random random(1);
  for (int i = 0; i < 120; ++i) {
    const Ints shape{between(random, 1, 70), between(random, 1, 70)};
    const ImageSettings settings{
        .resize = i % 2 == 0 ? "crop" : "stretch",
        .interpolation = std::array{"bilinear", "bicubic", "opencv"}.at(i % 3)};
    CHECK(settings.read().resized(greys(shape[0], shape[1], Ints(shape[0] * shape[1], 201)),
                                  layout) == greys(6, 9, Ints(54, 201)));
  }
}

TEST_CASE("the mean and the deviation are in the model's order of channels") {
  const auto steps =
      ImageSettings{.mean = "[1, 2, 3]", .deviation = "2,4,8", .range = "255", .bgr = true}.read();
  const data::ImageLayout layout{.channels = 3, .height = 1, .width = 1};
  CHECK(steps.normalized(Tensor::of({1, 1, 3}, Ints{35, 22, 13}).as(DType::UInt8), layout)
            .values<float>() == std::vector<float>{6, 5, 4});
  CHECK_THROWS_WITH(ImageSettings{.mean = "1,two"}.read(),
                    ContainsSubstring("--mean takes numbers"));
}

TEST_CASE("a table keeps quoted separators, and drops comments and empty rows") {
  const data::Table table =
      data::parseTable("# note\r\n\"a, b.jpg\", 3\r\n\r\nc.jpg,4,\r\n", data::Separator::Comma);
  REQUIRE(table.size() == 2);
  CHECK(table[0].cells == std::vector<std::string>{"a, b.jpg", "3"});
  CHECK(table[1].cells == std::vector<std::string>{"c.jpg", "4"});
  CHECK(table[1].line == 4);
}

TEST_CASE("labels come from the column that is headed so, and never from a guess") {
  CHECK(data::labelsInTable("label,fold\n7,0\n2,1\n", 2, nullptr).classes == Ints{7, 2});
  CHECK_THROWS_AS(data::labelsInTable("id,a,b\n0,7,3\n1,2,5\n", 2, nullptr), Error);
}

}  // namespace
}  // namespace ceras::test
