#include "formats/onnx/wire.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "formats/onnx/fields.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

[[noreturn]] void failMalformed(const protozero::exception& error) {
  if (dynamic_cast<const protozero::end_of_buffer_exception*>(&error))
    fail("the ONNX data ends in the middle of a field; the file is truncated or damaged");
  fail("the ONNX data is damaged ({})", error.what());
}

[[noreturn]] void failWireType(const Field& field) {
  fail("the ONNX data is damaged (field {} has the wrong wire type)", field.number);
}

}  // namespace

int64_t Field::integer() const {
  if (wire != Wire::Varint) failWireType(*this);
  return static_cast<int64_t>(varint);
}

std::string_view Field::bytes() const {
  if (wire != Wire::Bytes) failWireType(*this);
  return payload;
}

void Field::appendIntegers(Ints& list) const {
  if (wire != Wire::Bytes) return list.push_back(integer());
  try {
    const char* end = payload.data() + payload.size();
    for (const char* at = payload.data(); at != end;)
      list.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
  } catch (const protozero::exception& error) {
    failMalformed(error);
  }
}

std::string_view Field::fixedWidth(size_t width) const {
  const Wire single = width == 4 ? Wire::Fixed32 : Wire::Fixed64;
  if ((wire != Wire::Bytes && wire != single) || payload.size() % width != 0) failWireType(*this);
  return payload;
}

std::pair<std::string, std::string> Field::textPair() const {
  std::pair<std::string, std::string> pair;
  for (const Field& part : fieldsOf(bytes())) {
    if (part.number == PairField::First) pair.first = part.text();
    if (part.number == PairField::Second) pair.second = part.text();
  }
  return pair;
}

std::vector<Field> fieldsOf(std::string_view message) {
  std::vector<Field> fields;
  fields.reserve(8);
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    const auto position = [&] { return message.size() - reader.length(); };
    for (size_t start = 0; reader.next(); start = position()) {
      Field field{reader.tag(), static_cast<Field::Wire>(reader.wire_type())};
      if (field.wire == Field::Wire::Varint) {
        field.varint = reader.get_uint64();
      } else if (field.wire == Field::Wire::Bytes) {
        const protozero::data_view view = reader.get_view();
        field.payload = {view.data(), view.size()};
      } else {
        const size_t first = position();
        reader.skip();
        field.payload = message.substr(first, position() - first);
      }
      field.encoded = message.substr(start, position() - start);
      fields.push_back(field);
    }
  } catch (const protozero::exception& error) {
    failMalformed(error);
  }
  return fields;
}

void keepField(const Field& field, uint32_t doc, uint32_t metadata, Notes& notes) {
  if (field.number == doc) {
    notes.doc = field.text();
  } else if (field.number == metadata) {
    notes.metadata.push_back(field.textPair());
  } else {
    notes.extra += field.encoded;
  }
}

Message& Message::integer(uint32_t number, int64_t value) {
  protozero::pbf_writer(text_).add_int64(number, value);
  return *this;
}

Message& Message::real(uint32_t number, float value) {
  protozero::pbf_writer(text_).add_float(number, value);
  return *this;
}

void Message::lengthPrefix(uint32_t number, size_t length) {
  protozero::add_varint_to_buffer(&text_, number << 3U | static_cast<uint32_t>(Field::Wire::Bytes));
  protozero::add_varint_to_buffer(&text_, length);
}

Message& Message::text(uint32_t number, std::string_view value) {
  lengthPrefix(number, value.size());
  return encoded(value);
}

Message& Message::textPair(uint32_t number, std::string_view key, std::string_view value) {
  return message(number, Message().text(PairField::First, key).text(PairField::Second, value));
}

Message& Message::tensorBytes(uint32_t number, const Tensor& tensor) {
  lengthPrefix(number, tensor.bytes().size());
  tensors_.emplace_back(text_.size(), tensor);
  tensorBytes_ += tensor.bytes().size();
  return *this;
}

Message& Message::message(uint32_t number, const Message& inner) {
  lengthPrefix(number, inner.size());
  for (const auto& [offset, tensor] : inner.tensors_)
    tensors_.emplace_back(text_.size() + offset, tensor);
  tensorBytes_ += inner.tensorBytes_;
  return encoded(inner.text_);
}

Message& Message::encoded(std::string_view fields) {
  text_ += fields;
  return *this;
}

Message& Message::notes(uint32_t doc, uint32_t metadata, const Notes* kept) {
  if (!kept) return *this;
  textIfAny(doc, kept->doc);
  for (const auto& [key, value] : kept->metadata) textPair(metadata, key, value);
  return encoded(kept->extra);
}

void Message::writeTo(OutputFile& file) const {
  const std::string_view all = text_;
  size_t written = 0;
  for (const auto& [offset, tensor] : tensors_) {
    file.write(all.substr(written, offset - written));
    file.write(asText(tensor.bytes()));
    written = offset;
  }
  file.write(all.substr(written));
}

}  // namespace ceras::onnx
