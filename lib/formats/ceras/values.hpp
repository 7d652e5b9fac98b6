// How Ceras JSON spells tensors, types, notes and activations, in both directions.
#pragma once

#include "ir/graph.hpp"
#include "ops/activation.hpp"
#include "support/json_keys.hpp"
#include "support/json_tree.hpp"

namespace ceras::json {

/// Empty if the key is absent.
std::string textAt(const Json& object, std::string_view key);
Ints readInts(const Json& list);
/// A null stands for the empty string.
std::vector<std::string> readTexts(const Json& list);
float readFloat(const Json& number);

/// `keys`, and those of notes.
std::vector<std::string> withNoteKeys(std::vector<std::string> keys);
Notes readNotes(const Json& object);
void addNotes(JsonTree& object, const Notes* notes);

/// With `dtypeDefaults`, an absent dtype means float32.
Declaration readDeclaration(const Json& object, bool dtypeDefaults);
JsonTree spellDeclaration(const std::string& name, const Declaration& declared);

/// A tensor with `data` or `base64`.
Tensor readInlineTensor(const Json& object);
void addTensorType(JsonTree& object, const Tensor& tensor);
void addTensorData(JsonTree& object, const Tensor& tensor);

ops::Activation readActivation(const Json& value);
JsonTree spellActivation(const ops::Activation& activation);

}  // namespace ceras::json
