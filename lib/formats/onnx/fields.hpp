// Field numbers, from onnx.proto at IR version 14.
#pragma once

#include <cstdint>

namespace ceras::onnx {

inline constexpr int64_t kNewestIrVersion = 14;

struct ModelField {
  enum : uint32_t {
    IrVersion = 1,
    Producer = 2,
    ProducerVersion = 3,
    Domain = 4,
    ModelVersion = 5,
    Doc = 6,
    Graph = 7,
    Opset = 8,
    Metadata = 14,
    Training = 20,
    Function = 25
  };
};
struct GraphField {
  enum : uint32_t {
    Node = 1,
    Name = 2,
    Initializer = 5,
    Doc = 10,
    Input = 11,
    Output = 12,
    ValueInfo = 13,
    Annotation = 14,
    SparseInitializer = 15,
    Metadata = 16
  };
};
struct NodeField {
  enum : uint32_t {
    Input = 1,
    Output = 2,
    Name = 3,
    Type = 4,
    Attribute = 5,
    Doc = 6,
    Domain = 7,
    Overload = 8,
    Metadata = 9
  };
};
struct AttributeField {
  enum : uint32_t {
    Name = 1,
    Float = 2,
    Int = 3,
    String = 4,
    Tensor = 5,
    Graph = 6,
    Floats = 7,
    Ints = 8,
    Strings = 9,
    Graphs = 11,
    Kind = 20,
    Reference = 21,
    SparseTensor = 22
  };
};
struct AttributeKind {
  enum : int32_t {
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8,
    Graphs = 10,
    SparseTensor = 11
  };
};
struct TensorField {
  enum : uint32_t {
    Dims = 1,
    DType = 2,
    Segment = 3,
    Floats = 4,
    Int32s = 5,
    Strings = 6,
    Int64s = 7,
    Name = 8,
    Raw = 9,
    Doubles = 10,
    UInt64s = 11,
    Doc = 12,
    External = 13,
    Location = 14,
    Metadata = 16
  };
};
struct SparseTensorField {
  enum : uint32_t { Values = 1, Indices = 2, Dims = 3 };
};
struct ValueInfoField {
  enum : uint32_t { Name = 1, Type = 2, Doc = 3, Metadata = 4 };
};
struct TypeField {
  enum : uint32_t { Tensor = 1, Sequence = 4, Map = 5, SparseTensor = 8, Optional = 9 };
};
struct TensorTypeField {
  enum : uint32_t { DType = 1, Shape = 2 };
};
struct DimField {
  enum : uint32_t { Value = 1, Symbol = 2 };
};
struct FunctionField {
  enum : uint32_t {
    Name = 1,
    Input = 4,
    Output = 5,
    Parameter = 6,
    Node = 7,
    Doc = 8,
    Opset = 9,
    Domain = 10,
    Default = 11,
    ValueInfo = 12,
    Overload = 13,
    Metadata = 14
  };
};
/// Metadata entries, opset imports and annotations; also the fields of shapes and of containers.
struct PairField {
  enum : uint32_t { First = 1, Second = 2 };
};

}  // namespace ceras::onnx
