// JSON as people save it, and what is written for values that JSON lacks.
#include "fixtures.hpp"

namespace ceras::test {
namespace {

std::string reread(std::string_view text) { return jsonLine(Json::parse(text).tree()); }

TEST_CASE("comments, trailing commas and Python's words for numbers are read") {
  CHECK(reread("/* \xE9 */ {\"b\": [1, /* , */ ], // \"\n \"a\": {\"c\": 2,},} //") ==
        R"({"b": [1], "a": {"c": 2}})");
  const Json::Array items =
      Json::parse(R"([NaN, -Infinity, Inf, "", "NaN, ] // \\", "\udce9\ud83d\ude00"])").array();
  CHECK((std::isnan(items[0].real()) && !items[0].isString()));
  CHECK(items[1].real() == -INFINITY);
  CHECK(items[2].real() == INFINITY);
  CHECK(items[3].text().empty());
  CHECK(items[4].text() == "NaN, ] // \\");
  CHECK(items[5].text() == "\uFFFD\U0001F600");
}

TEST_CASE("what is not JSON is refused with its place") {
  for (const char* text :
       {"", "[,]", "[1,,]", "{\"a\":,}", "{NaN: 1}", "[1] /*", "[1] 2", "[NaNa]", "[\"a\\"})
    CHECK_THROWS_WITH(Json::parse(text), ContainsSubstring("line 1, column "));
  CHECK_THROWS_WITH(Json::parse("{/*\n*/\"é\": 1, \"é\": 2}"),
                    "line 2, column 13: the key 'é' is given twice");
  CHECK_THROWS_WITH(Json::parse("[\"\xE9t\"]"), ContainsSubstring("not UTF-8"));
  CHECK_THROWS_WITH(Json::parse(std::string(300, '[')), ContainsSubstring("256 deep"));
}

TEST_CASE("each encoding gives the same, with or without a byte order mark") {
  for (const size_t width : {2, 4}) {
    for (const bool big : {false, true}) {
      std::string bytes;
      for (const char16_t c : std::u16string(u"\uFEFF[\"é\"]")) {
        for (size_t i = 0; i < width; ++i)
          bytes += static_cast<char>(uint32_t{c} >> 8 * (big ? width - 1 - i : i));
      }
      CHECK(reread(bytes) == "[\"é\"]");
      CHECK(reread(bytes.substr(width)) == "[\"é\"]");
    }
  }
}

TEST_CASE("every float, integer and text comes back as it was written") {
  Random random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto number = std::bit_cast<float>(static_cast<uint32_t>(random.bits()));
    const auto back = static_cast<float>(Json::parse(jsonLine(shortest(number))).real());
    CHECK((std::isnan(number) ? std::isnan(back) : back == number));
  }
  CHECK(jsonLine({shortest(0.1F), 3.0, -0.0, UINT64_MAX}) ==
        "[0.1, 3, -0.0, 18446744073709551615]");
  CHECK(Json::parse(jsonLine("\xFF\n")).text() == "\xFF\n");
}

}  // namespace
}  // namespace ceras::test
