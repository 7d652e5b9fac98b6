// How emitted C++ spells things. tests/interop compiles and runs whole projects.
#include "codegen/blob.hpp"
#include "codegen/naming.hpp"
#include "codegen/spelling.hpp"
#include "fixtures.hpp"

namespace ceras::test {
namespace {

TEST_CASE("a name cannot leave its literal, or the comment that holds that") {
  CHECK(cpp::literalOf("a\"); b\\\n1") == R"("a\"); b\\\0121")");
  CHECK(cpp::literalOf("?\?/") == R"("\?\?/")");
  CHECK(cpp::literalOf("\xE2\x80\xA8") == R"("\342\200\250")");
  CHECK(cpp::literalOf("層") == "\"層\"");
}

TEST_CASE("a float is spelled so that it reads back as the same number") {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto number = std::bit_cast<float>(static_cast<uint32_t>(random.bits()));
    if (std::isfinite(number)) CHECK(std::strtof(cpp::floatOf(number).c_str(), nullptr) == number);
  }
  CHECK(cpp::floatOf(0.1F) == "0.1F");
  CHECK(cpp::floatOf(-INFINITY) == "-std::numeric_limits<float>::infinity()");
}

TEST_CASE("names that differ only in what C++ cannot spell get different identifiers") {
  cpp::Identifiers identifiers;
  CHECK(identifiers.make("v", "conv/1") == "v_conv_1");
  CHECK(identifiers.make("v", "conv.1") == "v_conv_1_2");
  CHECK(identifiers.make("v", "conv_1_2") == "v_conv_1_2_2");
}

TEST_CASE("a project cannot have a name that C++ has taken") {
  for (const char* name : {"class", "std", "2fast", "a-b"})
    CHECK_THROWS_AS(cpp::Naming(name), Error);
  CHECK_NOTHROW(cpp::Naming("detector"));
}

TEST_CASE(
    "the weights file aligns each array, stores equal ones once, and has a hash of them all") {
  const auto sealed = [](float last) {
    cpp::Blob blob;
    const Tensor a = Tensor::of({3}, std::vector<float>{1, 2, 3});
    CHECK(blob.addOnce(a) == 64);
    CHECK(blob.addOnce(Tensor::scalar(DType::Float32, last)) == 128);
    CHECK(blob.addOnce(a) == 64);
    CHECK(blob.bytes().substr(64, 12) == asText(a.bytes()));
    return blob.seal();
  };
  CHECK(sealed(4) != sealed(5));
}

}  // namespace
}  // namespace ceras::test
