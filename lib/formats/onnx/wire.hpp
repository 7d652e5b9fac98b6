// The protobuf wire format, without copying weights in either direction.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ceras/tensor.hpp"
#include "ir/graph.hpp"
#include "support/files.hpp"

namespace ceras::onnx {

/// One field of a message. A getter throws Error if the field has another wire type.
struct Field {
  enum class Wire { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

  uint32_t number = 0;
  Wire wire = Wire::Varint;
  uint64_t varint = 0;
  std::string_view payload;
  /// With its key.
  std::string_view encoded;

  int64_t integer() const;
  std::string_view bytes() const;
  std::string text() const { return std::string(bytes()); }
  /// The next two take a repeated field, packed or not.
  void appendIntegers(Ints& list) const;
  std::string_view fixedWidth(size_t width) const;
  std::pair<std::string, std::string> textPair() const;
};

/// Throws Error for a malformed message.
std::vector<Field> fieldsOf(std::string_view message);

/// Puts a field that has no other home into `notes`, given the message's own field numbers.
void keepField(const Field& field, uint32_t doc, uint32_t metadata, Notes& notes);

/// A message being written. Tensors are referred to, and only touched by writeTo().
class Message {
 public:
  Message& integer(uint32_t number, int64_t value);
  Message& real(uint32_t number, float value);
  Message& text(uint32_t number, std::string_view value);
  Message& textIfAny(uint32_t number, std::string_view value) {
    return value.empty() ? *this : text(number, value);
  }
  Message& textPair(uint32_t number, std::string_view key, std::string_view value);
  Message& tensorBytes(uint32_t number, const Tensor& tensor);
  Message& message(uint32_t number, const Message& inner);
  /// Fields that are encoded already.
  Message& encoded(std::string_view fields);
  Message& notes(uint32_t doc, uint32_t metadata, const Notes* kept);

  size_t size() const { return text_.size() + tensorBytes_; }
  /// For a message with no tensors.
  const std::string& str() const { return text_; }
  void writeTo(OutputFile& file) const;

 private:
  void lengthPrefix(uint32_t number, size_t length);

  std::string text_;
  std::vector<std::pair<size_t, Tensor>> tensors_;  // Each follows that many bytes of text_.
  size_t tensorBytes_ = 0;
};

}  // namespace ceras::onnx
