#include "formats/onnx/declarations.hpp"

#include "formats/onnx/fields.hpp"
#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

/// Clears `complete` if the message says more than the result can.
Dim readDim(std::string_view message, bool& complete) {
  Dim dim;
  for (const Field& field : fieldsOf(message)) {
    if (field.number == DimField::Value) {
      dim = field.integer() >= 0 ? Dim(field.integer()) : Dim();
    } else if (field.number == DimField::Symbol) {
      dim = Dim::symbol(field.text());
    } else {
      complete = false;
    }
  }
  return dim;
}

void readType(std::string_view message, Declaration& declared) {
  bool complete = true;
  for (const Field& kind : fieldsOf(message)) {
    if (kind.number != TypeField::Tensor) {
      complete = false;
      continue;
    }
    for (const Field& field : fieldsOf(kind.bytes())) {
      if (field.number == TensorTypeField::DType)
        declared.type.dtype = static_cast<DType>(field.integer());
      if (field.number != TensorTypeField::Shape) continue;
      Shape& shape = declared.type.shape.emplace();
      for (const Field& dim : fieldsOf(field.bytes()))
        shape.push_back(readDim(dim.bytes(), complete));
      checkShape(shape);
    }
  }
  if (declared.type.dtype != DType::String && declared.type.dtype != DType::Unknown &&
      bitsOf(declared.type.dtype) == 0) {
    declared.type.dtype = DType::Unknown;
    complete = false;
  }
  if (!complete) declared.encodedType = message;
}

Message encodeType(const TensorType& type) {
  Message tensor;
  tensor.integer(TensorTypeField::DType, static_cast<int64_t>(type.dtype));
  if (type.shape) {
    Message shape;
    for (const Dim& dim : *type.shape) {
      shape.message(PairField::First, dim.known()
                                          ? Message().integer(DimField::Value, dim.value())
                                          : Message().textIfAny(DimField::Symbol, dim.name()));
    }
    tensor.message(TensorTypeField::Shape, shape);
  }
  return Message().message(TypeField::Tensor, tensor);
}

/// `message`, with each field of that number passed through `change`.
std::string withFields(std::string_view message, uint32_t number,
                       const std::function<std::string(std::string_view)>& change) {
  Message changed;
  for (const Field& field : fieldsOf(message))
    field.number == number ? changed.text(number, change(field.bytes()))
                           : changed.encoded(field.encoded);
  return changed.str();
}

std::string withoutNegativeSize(std::string_view dim) {
  std::string kept;
  for (const Field& field : fieldsOf(dim)) {
    if (field.number != DimField::Value || field.integer() >= 0) kept += field.encoded;
  }
  return kept;
}

/// Exporters write -1 for an unknown size, and ONNX's shape inference computes with it as a number.
std::string withUnknownSizes(std::string_view type, int depth = 0) {
  const auto inShape = [](std::string_view shape) {
    return withFields(shape, PairField::First, withoutNegativeSize);
  };
  const auto inElement = [&](std::string_view element) {
    return withUnknownSizes(element, depth + 1);
  };
  if (depth > kMaxNesting) fail("a type nests more than {} deep", kMaxNesting);
  std::string result(type);
  for (const uint32_t kind : {TypeField::Tensor, TypeField::SparseTensor}) {
    result = withFields(result, kind, [&](std::string_view tensor) {
      return withFields(tensor, TensorTypeField::Shape, inShape);
    });
  }
  for (const uint32_t kind : {TypeField::Sequence, TypeField::Optional, TypeField::Map}) {
    result = withFields(result, kind, [&](std::string_view container) {
      return withFields(container, kind == TypeField::Map ? PairField::Second : PairField::First,
                        inElement);
    });
  }
  return result;
}

}  // namespace

UnlinkedValue readValueInfo(std::string_view message) {
  UnlinkedValue unlinked;
  Declaration declared;
  for (const Field& field : fieldsOf(message)) {
    if (field.number == ValueInfoField::Name) {
      unlinked.name = field.text();
    } else if (field.number == ValueInfoField::Type) {
      withContext([&] { return fmt::format("value '{}'", unlinked.name); },
                  [&] { readType(field.bytes(), declared); });
    } else {
      keepField(field, ValueInfoField::Doc, ValueInfoField::Metadata, declared.notes);
    }
  }
  unlinked.declared = std::make_shared<const Declaration>(std::move(declared));
  return unlinked;
}

Message encodeValueInfo(const Value& value, const Declaration* declared, bool needsShape) {
  Message info;
  info.text(ValueInfoField::Name, value.name());
  TensorType type = declared ? declared->type : TensorType();
  if (type.dtype == DType::Unknown && (!declared || needsShape)) type.dtype = value.type().dtype;
  if (!type.shape && needsShape) type.shape = value.type().shape;
  if (declared && !declared->encodedType.empty()) {
    info.text(ValueInfoField::Type, withUnknownSizes(declared->encodedType));
  } else if (type.dtype != DType::Unknown) {
    info.message(ValueInfoField::Type, encodeType(type));
  }
  return info.notes(ValueInfoField::Doc, ValueInfoField::Metadata,
                    declared ? &declared->notes : nullptr);
}

}  // namespace ceras::onnx
