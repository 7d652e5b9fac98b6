// The read-only face of the IR: SSA values with use lists, and the nodes that compute them.
// Passes read these and describe their changes as a Patch (see pass.hpp).
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ceras/tensor.hpp"

namespace ceras {

struct OpDef;
class Node;

/// An attribute that is carried along but not interpreted.
struct OpaqueAttribute {
  /// ONNX's AttributeType.
  int32_t kind = 0;
  /// Inside a function: the attribute of the call that this one stands for.
  std::string reference;
  bool operator==(const OpaqueAttribute&) const = default;
};

using AttrValue = std::variant<int64_t, float, std::string, Ints, std::vector<float>,
                               std::vector<std::string>, Tensor, OpaqueAttribute>;

struct Attribute {
  std::string name;
  AttrValue value;
  /// A default that the model did not spell out. Writers leave it out again.
  bool implied = false;
  /// Encoded ONNX fields that have no meaning here.
  std::string extra;
  /// The name that ONNX gives a tensor value, which has no meaning either.
  std::string tensorName;
};

/// A node's attributes, sorted by name. A getter throws Error unless it finds its type.
class Attrs {
 public:
  Attrs() = default;
  Attrs(std::initializer_list<Attribute> attributes);

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const;
  float real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Ints& ints(std::string_view name) const;
  const std::vector<float>& reals(std::string_view name) const;
  const Tensor& tensor(std::string_view name) const;

  void set(Attribute attribute);
  void set(std::string name, AttrValue value) { set({std::move(name), std::move(value)}); }
  /// Sets a default, unless the attribute is there already.
  void imply(std::string name, AttrValue value);
  void erase(std::string_view name);

  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  /// Same names and values, whether implied or not.
  bool operator==(const Attrs& other) const;

 private:
  std::vector<Attribute> items_;
};

/// One operand slot that reads a value.
struct Use {
  /// Null when the reader is an output of the graph.
  const Node* node = nullptr;
  size_t index = 0;
};

class Value {
 public:
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  const std::string& name() const { return name_; }
  const TensorType& type() const { return type_; }
  /// The value, if it is the same on every run and at hand; otherwise null.
  const Tensor& constant() const { return constant_; }
  /// Null for inputs, weights and values of an enclosing graph.
  const Node* producer() const { return producer_; }
  /// Graph outputs and the bodies of If and Loop count as uses.
  const std::vector<Use>& uses() const { return uses_; }
  bool hasOneUse() const { return uses_.size() == 1; }
  bool isGraphOutput() const { return outputUses_ > 0; }

 private:
  Value() = default;
  ~Value() = default;
  friend class Graph;
  friend class GraphValue;

  std::string name_;
  TensorType type_;
  Tensor constant_;
  const Node* producer_ = nullptr;
  std::vector<Use> uses_;
  size_t outputUses_ = 0;
};

class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const std::string& name() const { return name_; }
  const std::string& type() const { return type_; }
  /// Empty for standard ONNX operators.
  const std::string& domain() const { return domain_; }
  /// Null for an operator that is passed through.
  const OpDef* op() const { return op_; }
  /// Whether this is the registered operator `type`, and not a passed-through namesake.
  bool is(std::string_view type) const;
  /// With defaults filled in.
  const Attrs& attrs() const { return attrs_; }

  /// In the spelling of the newest opset. An omitted optional operand is null.
  std::span<const Value* const> inputs() const { return {reads_.data(), operandCount_}; }
  /// Null when omitted.
  const Value* input(size_t index) const { return index < operandCount_ ? reads_[index] : nullptr; }
  std::span<const Value* const> outputs() const { return outputs_; }
  const Value* output(size_t index = 0) const { return outputs_.at(index); }

 private:
  Node() = default;
  ~Node() = default;
  friend class Graph;
  friend class GraphNode;

  std::string name_;
  std::string type_;
  std::string domain_;
  const OpDef* op_ = nullptr;
  Attrs attrs_;
  std::vector<const Value*> reads_;  // The operands, then what the subgraphs capture.
  size_t operandCount_ = 0;
  std::vector<const Value*> outputs_;
};

}  // namespace ceras
