#include <algorithm>

#include "ceras/graph.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

template <class T>
const T& typedAttribute(const Attrs& attrs, std::string_view name, std::string_view expected) {
  const Attribute* attribute = attrs.find(name);
  if (!attribute) fail("attribute '{}' is missing", name);
  const T* value = std::get_if<T>(&attribute->value);
  if (!value) fail("attribute '{}' must be {}", name, expected);
  return *value;
}

}  // namespace

Attrs::Attrs(std::initializer_list<Attribute> attributes) {
  for (const Attribute& attribute : attributes) set(attribute);
}

const Attribute* Attrs::find(std::string_view name) const {
  for (const Attribute& item : items_) {
    if (item.name == name) return &item;
  }
  return nullptr;
}

int64_t Attrs::integer(std::string_view name) const {
  return typedAttribute<int64_t>(*this, name, "an integer");
}

float Attrs::real(std::string_view name) const {
  return typedAttribute<float>(*this, name, "a float");
}

const std::string& Attrs::text(std::string_view name) const {
  return typedAttribute<std::string>(*this, name, "a string");
}

const Ints& Attrs::ints(std::string_view name) const {
  return typedAttribute<Ints>(*this, name, "a list of integers");
}

const std::vector<float>& Attrs::reals(std::string_view name) const {
  return typedAttribute<std::vector<float>>(*this, name, "a list of floats");
}

const Tensor& Attrs::tensor(std::string_view name) const {
  return typedAttribute<Tensor>(*this, name, "a tensor");
}

void Attrs::set(Attribute attribute) {
  const auto at = std::partition_point(items_.begin(), items_.end(), [&](const Attribute& item) {
    return item.name < attribute.name;
  });
  if (at != items_.end() && at->name == attribute.name) {
    *at = std::move(attribute);
  } else {
    items_.insert(at, std::move(attribute));
  }
}

void Attrs::imply(std::string name, AttrValue value) {
  if (!has(name)) set({std::move(name), std::move(value), true});
}

void Attrs::erase(std::string_view name) {
  std::erase_if(items_, [&](const Attribute& item) { return item.name == name; });
}

bool Attrs::operator==(const Attrs& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(),
                    [](const Attribute& a, const Attribute& b) {
                      return a.name == b.name && a.value == b.value && a.extra == b.extra;
                    });
}

}  // namespace ceras
