// The tables of a FlatBuffer. The library's verifier checks each field as it is read.
#pragma once

#include <bit>
#include <string_view>
#include <vector>

// Without this, reading a number from a text would need the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flatbuffers.h>
#include <flatbuffers/flexbuffers.h>

#include "support/text.hpp"

namespace ceras::tflite {

/// Fields go by their numbers in the schema. An absent table has every field at its default.
class Flat {
 public:
  Flat() = default;
  /// The root. Both arguments outlive it.
  Flat(std::string_view bytes, flatbuffers::Verifier& verifier) : verifier_(&verifier) {
    expect(verifier.VerifyOffset(0) != 0);
    enter(flatbuffers::GetRoot<flatbuffers::Table>(bytes.data()));
  }

  explicit operator bool() const { return table_ != nullptr; }

  template <class T>
  T number(int field, T fallback = 0) const {
    if (!table_) return fallback;
    expect(table_->VerifyField<T>(*verifier_, slotOf(field), sizeof(T)));
    return table_->GetField<T>(slotOf(field), fallback);
  }
  bool flag(int field) const { return number<uint8_t>(field) != 0; }

  /// The bytes of a list or a text.
  template <class T = char>
  std::string_view bytes(int field) const {
    const auto* list = vectorAt<T>(field);
    return list ? std::string_view(reinterpret_cast<const char*>(list->Data()),
                                   list->size() * sizeof(T))
                : std::string_view();
  }

  /// Old writers did not align lists of 64 bits.
  template <class T, class As = T>
  std::vector<As> list(int field) const {
    static_assert(std::endian::native == std::endian::little);
    const std::string_view raw = bytes<T>(field);
    std::vector<As> numbers(raw.size() / sizeof(T));
    for (size_t i = 0; i < numbers.size(); ++i) {
      T number;
      std::memcpy(&number, raw.data() + i * sizeof(T), sizeof(T));
      numbers[i] = number;
    }
    return numbers;
  }

  Flat table(int field) const { return child(pointerAt<flatbuffers::Table>(field)); }

  std::vector<Flat> tables(int field) const {
    const auto* list = vectorAt<flatbuffers::Offset<flatbuffers::Table>>(field);
    std::vector<Flat> children(list ? list->size() : 0);
    for (flatbuffers::uoffset_t i = 0; i < children.size(); ++i) children[i] = child(list->Get(i));
    return children;
  }

 private:
  static flatbuffers::voffset_t slotOf(int field) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
  }

  static void expect(bool isSound) {
    if (!isSound) fail("this TensorFlow Lite file is damaged or cut short");
  }

  void enter(const flatbuffers::Table* table) {
    expect(table->VerifyTableStart(*verifier_) && verifier_->EndTable());
    table_ = table;
  }

  Flat child(const flatbuffers::Table* table) const {
    Flat flat;
    flat.verifier_ = verifier_;
    if (table) flat.enter(table);
    return flat;
  }

  template <class T>
  const T* pointerAt(int field) const {
    if (!table_) return nullptr;
    expect(table_->VerifyOffset(*verifier_, slotOf(field)));
    return table_->GetPointer<const T*>(slotOf(field));
  }

  template <class T>
  const flatbuffers::Vector<T>* vectorAt(int field) const {
    const auto* list = pointerAt<flatbuffers::Vector<T>>(field);
    expect(!list || verifier_->VerifyVector(list));
    return list;
  }

  flatbuffers::Verifier* verifier_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace ceras::tflite
