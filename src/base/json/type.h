// Turns a field list into a JsonType: a description that the writer, the reader and the schema walk at run time. They
// are then ordinary functions, and a struct costs the compiler little more than a table.
#pragma once

#include <map>
#include <memory>
#include <type_traits>
#include <variant>

#include "base/json/fields.h"
#include "base/json/value.h"
#include "base/names.h"

namespace rackgauge {

struct JsonType;

struct JsonField {
  std::string key;
  size_t offset;
  const JsonType* type;
  FieldStyle style;
};

// Parses the rows of a saved file one at a time into `row`, and calls `parsed` after each.
using RowParser = std::function<void(void* row, const std::function<void()>& parsed)>;

struct JsonType {
  enum class Shape { kBoolean, kInteger, kDouble, kText, kOptional, kList, kDictionary, kVariant, kStruct, kAny };
  using Visit = std::function<void(std::string_view key, const JsonType& type, const void* item)>;

  Shape shape = Shape::kAny;

  // kInteger.
  size_t bytes = 0;
  bool is_signed = false;

  // kText. Without `save` and `load` the value is a std::string.
  std::string (*save)(const void* value) = nullptr;
  void (*load)(void* value, std::string_view text) = nullptr;
  std::vector<std::string_view> words;  // Of an enum.

  // kOptional, kList, kDictionary and kVariant, which hold items.
  std::vector<const JsonType*> item_types;  // A variant has several.
  void (*for_each)(const void* value, const Visit& visit) = nullptr;
  void* (*add)(void* value, std::string_view key, size_t item_type) = nullptr;  // An optional keeps its item.
  void (*clear)(void* value) = nullptr;
  void (*defer)(void* value, const RowParser& parser) = nullptr;  // Of Rows.

  // kStruct.
  std::vector<JsonField> fields;
};

template <typename T>
const JsonType& json_type();

namespace json_detail {

using Shape = JsonType::Shape;

struct ListedField {
  const void* member = nullptr;
  const JsonType* type = nullptr;  // Null for one that is not stored.
  FieldStyle style;
};

// `names` is the field list as it was written.
JsonType struct_type(const void* sample, std::string_view names, std::span<const ListedField> listed);

template <typename T>
ListedField listed(T& member) {
  return {&member, &json_type<T>(), {}};
}
template <typename T>
ListedField listed(field_markers::Marked<T>&& field) {
  return {&field.member, &json_type<T>(), field.style};
}
inline ListedField listed(field_markers::NotStored /*field*/) { return {}; }

template <typename Ignored = void>
struct AnyMember {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename T, typename... Listed>
concept HasMoreMembersThan = std::is_aggregate_v<T> && requires {
  T{AnyMember<Listed>()..., AnyMember<>()};
};

struct FieldList {
  template <typename T, typename... Fields>
  void operator()(T& sample, std::string_view names, Fields&&... fields) {
    static_assert(!HasMoreMembersThan<T, std::void_t<Fields>...>, "RACKGAUGE_FIELDS leaves out a member");
    const ListedField all[] = {listed(std::forward<Fields>(fields))...};  // NOLINT(modernize-avoid-c-arrays)
    type = struct_type(&sample, names, all);
  }

  JsonType type;
};

template <typename T, typename... Items>
JsonType holder_type(Shape shape, decltype(JsonType::for_each) for_each, decltype(JsonType::add) add) {
  return {.shape = shape,
          .item_types = {&json_type<Items>()...},
          .for_each = for_each,
          .add = add,
          .clear = [](void* value) {
            // Not by assignment, which would compile an assignment operator for every struct within.
            std::destroy_at(static_cast<T*>(value));
            ::new (value) T();
          }};
}

template <typename Item>
JsonType describe(std::optional<Item>* /*tag*/) {
  using T = std::optional<Item>;
  return holder_type<T, Item>(
      Shape::kOptional,
      [](const void* value, const JsonType::Visit& visit) {
        if (const T& held = *static_cast<const T*>(value)) visit({}, json_type<Item>(), &*held);
      },
      [](void* value, std::string_view, size_t) -> void* {
        T& held = *static_cast<T*>(value);
        return held ? &*held : &held.emplace();
      });
}

template <typename Item>
JsonType describe(std::vector<Item>* /*tag*/) {
  using T = std::vector<Item>;
  return holder_type<T, Item>(
      Shape::kList,
      [](const void* value, const JsonType::Visit& visit) {
        for (const Item& item : *static_cast<const T*>(value)) visit({}, json_type<Item>(), &item);
      },
      [](void* value, std::string_view, size_t) -> void* { return &static_cast<T*>(value)->emplace_back(); });
}

template <typename Item>
JsonType describe(Rows<Item>* /*tag*/) {
  using T = Rows<Item>;
  JsonType type = holder_type<T, Item>(
      Shape::kList,
      [](const void* value, const JsonType::Visit& visit) {
        static_cast<const T*>(value)->for_each([&](const Item& item) { visit({}, json_type<Item>(), &item); });
      },
      [](void* value, std::string_view, size_t) -> void* { return &static_cast<T*>(value)->add(); });
  type.defer = [](void* value, const RowParser& parser) {
    *static_cast<T*>(value) = T([parser](const typename T::Take& take) {
      Item item{};
      parser(&item, [&] { take(std::exchange(item, Item())); });
    });
  };
  return type;
}

template <typename T, typename Item>
JsonType dictionary_type(decltype(JsonType::add) add) {
  return holder_type<T, Item>(
      Shape::kDictionary,
      [](const void* value, const JsonType::Visit& visit) {
        for (const auto& [key, item] : *static_cast<const T*>(value)) visit(key, json_type<Item>(), &item);
      },
      add);
}

template <typename Item>
JsonType describe(Dictionary<Item>* /*tag*/) {
  return dictionary_type<Dictionary<Item>, Item>([](void* value, std::string_view key, size_t) -> void* {
    return &static_cast<Dictionary<Item>*>(value)->emplace_back(key, Item()).second;
  });
}

template <typename Item, typename Less>
JsonType describe(std::map<std::string, Item, Less>* /*tag*/) {
  using T = std::map<std::string, Item, Less>;
  return dictionary_type<T, Item>(
      [](void* value, std::string_view key, size_t) -> void* { return &(*static_cast<T*>(value))[std::string(key)]; });
}

template <typename... Items>
JsonType describe(std::variant<Items...>* /*tag*/) {
  using T = std::variant<Items...>;
  return holder_type<T, Items...>(
      Shape::kVariant,
      [](const void* value, const JsonType::Visit& visit) {
        const T* const held = static_cast<const T*>(value);
        ((std::holds_alternative<Items>(*held) ? visit({}, json_type<Items>(), std::get_if<Items>(held)) : void()),
         ...);
      },
      [](void* value, std::string_view, size_t item_type) {
        void* item = nullptr;
        ((item_type-- == 0 ? item = &static_cast<T*>(value)->template emplace<Items>() : nullptr), ...);
        return item;
      });
}

template <typename T>
JsonType describe(T* /*tag*/) {
  if constexpr (std::is_same_v<T, bool>) {
    return {.shape = Shape::kBoolean};
  } else if constexpr (std::is_integral_v<T>) {
    return {.shape = Shape::kInteger, .bytes = sizeof(T), .is_signed = std::is_signed_v<T>};
  } else if constexpr (std::is_same_v<T, double>) {
    return {.shape = Shape::kDouble};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return {.shape = Shape::kText};
  } else if constexpr (std::is_same_v<T, JsonValue>) {
    return {.shape = Shape::kAny};
  } else if constexpr (std::is_enum_v<T>) {
    JsonType type{
        .shape = Shape::kText,
        .save = [](const void* value) { return std::string(name_of(names_of(T()), *static_cast<const T*>(value))); },
        .load = [](void* value,
                   std::string_view text) { *static_cast<T*>(value) = find_named(names_of(T()), text).value; }};
    for (const auto& row : names_of(T())) type.words.push_back(row.name);
    return type;
  } else if constexpr (requires { &JsonText<T>::save; }) {
    return {.shape = Shape::kText,
            .save = [](const void* value) { return JsonText<T>::save(*static_cast<const T*>(value)); },
            .load = [](void* value, std::string_view text) { *static_cast<T*>(value) = JsonText<T>::load(text); }};
  } else {
    T sample{};
    FieldList list;
    sample.list_fields(list);
    return std::move(list.type);
  }
}

}  // namespace json_detail

template <typename T>
const JsonType& json_type() {
  // Never destroyed, since a thread may still be writing a message while the program exits.
  static const JsonType* const kType = new JsonType(json_detail::describe(static_cast<T*>(nullptr)));
  return *kType;
}

// An integer member of any width, widened.
int64_t load_signed(const JsonType& type, const void* value);
uint64_t load_unsigned(const JsonType& type, const void* value);
// The caller has checked the range.
void store_integer(const JsonType& type, void* value, uint64_t bits);
uint64_t largest_integer(const JsonType& type);

}  // namespace rackgauge
