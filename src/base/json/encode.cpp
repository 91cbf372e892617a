
#include "base/json/codec.h"
#include "base/json/writer.h"
#include "base/time.h"

namespace rackgauge {
namespace {

using Shape = JsonType::Shape;

bool is_scalar(const JsonType& type) {
  if (type.shape == Shape::kOptional || type.shape == Shape::kVariant)
    return std::ranges::all_of(type.item_types, [](const JsonType* item) { return is_scalar(*item); });
  return type.shape <= Shape::kText;
}

bool is_flat(const JsonType& type) {
  if (type.shape == Shape::kOptional) return is_flat(*type.item_types.front());
  return std::ranges::all_of(type.fields, [](const JsonField& field) { return is_scalar(*field.type); }) &&
         std::ranges::all_of(type.item_types, [](const JsonType* item) { return is_scalar(*item); });
}

// A row of a table takes one line, unless it holds a table of its own.
bool holds_table(const JsonType& type) {
  if (type.shape == Shape::kList) return !is_flat(type);
  return std::ranges::any_of(type.fields, [](const JsonField& field) { return holds_table(*field.type); }) ||
         std::ranges::any_of(type.item_types, [](const JsonType* item) { return holds_table(*item); });
}

bool is_empty(const JsonType& type, const void* value) {
  if (type.shape == Shape::kBoolean) return !*static_cast<const bool*>(value);
  if (type.shape == Shape::kInteger) return load_unsigned(type, value) == 0;
  if (type.shape == Shape::kDouble) return *static_cast<const double*>(value) == 0;
  if (type.shape == Shape::kAny) return static_cast<const JsonValue*>(value)->is_null();
  if (type.shape == Shape::kText)
    return type.save != nullptr ? type.save(value).empty() : static_cast<const std::string*>(value)->empty();
  if (type.shape == Shape::kStruct) return false;
  bool empty = true;
  type.for_each(value, [&](std::string_view, const JsonType&, const void*) { empty = false; });
  return empty;
}

class Encoder {
 public:
  explicit Encoder(JsonWriter& json) : json_(json) {}

  // `key` needs no escaping. It is empty in an array, and after JsonWriter::key().
  void value(std::string_view key, const JsonType& type, const void* value, bool in_seconds, bool on_one_line) {
    const JsonWriter::Layout layout = on_one_line ? JsonWriter::kOneLine : JsonWriter::kLines;
    switch (type.shape) {
      case Shape::kBoolean:
        return json_.add(key, *static_cast<const bool*>(value));
      case Shape::kInteger:
        if (in_seconds) return json_.add(key, to_seconds(load_signed(type, value)));
        return type.is_signed ? json_.add(key, load_signed(type, value)) : json_.add(key, load_unsigned(type, value));
      case Shape::kDouble:
        return json_.add(key, *static_cast<const double*>(value));
      case Shape::kText:
        if (type.save != nullptr) return json_.add(key, type.save(value));
        return json_.add(key, *static_cast<const std::string*>(value));
      case Shape::kAny:
        return any(key, *static_cast<const JsonValue*>(value));
      case Shape::kOptional:
      case Shape::kVariant:
        if (is_empty(type, value)) return json_.add(key, std::nullopt);
        return items(key, type, value, in_seconds, on_one_line);
      case Shape::kList:
        json_.open_array(key, is_flat(type) ? JsonWriter::kOneLine : layout);
        items({}, type, value, in_seconds, on_one_line || !holds_table(*type.item_types.front()));
        return json_.close();
      case Shape::kDictionary:
      case Shape::kStruct:
        json_.open_object(key, layout);
        members(type, value, on_one_line);
        return json_.close();
    }
  }

 private:
  void items(std::string_view key, const JsonType& type, const void* holder, bool in_seconds, bool on_one_line) {
    const auto write = [&](std::string_view, const JsonType& item_type, const void* item) {
      value(key, item_type, item, in_seconds, on_one_line);
    };
    // By reference, since a std::function would allocate for that many captures.
    type.for_each(holder, std::cref(write));
  }

  void members(const JsonType& type, const void* object, bool on_one_line) {
    if (type.shape != Shape::kStruct) {
      const bool is_optional = type.shape == Shape::kOptional;
      return type.for_each(object, [=, this](std::string_view key, const JsonType& item_type, const void* item) {
        if (is_optional) return members(item_type, item, on_one_line);
        json_.key(key);
        value({}, item_type, item, false, on_one_line);
      });
    }
    for (const auto& [key, offset, field_type, style] : type.fields) {
      const void* const member = static_cast<const char*>(object) + offset;
      const bool absent = (style.if_set || style.or_null) && is_empty(*field_type, member);
      if (style.flattened) {
        members(*field_type, member, on_one_line);
      } else if (!absent || !style.if_set) {
        absent ? json_.add(key, std::nullopt) : value(key, *field_type, member, style.in_seconds, on_one_line);
      }
    }
  }

  void any(std::string_view key, const JsonValue& value) {
    if (value.is_null()) return json_.add(key, std::nullopt);
    if (value.type == JsonValue::Type::kString) return json_.add(key, value.text);
    if (value.type < JsonValue::Type::kString) return json_.add_plain(key, value.text);
    const bool is_object = value.type == JsonValue::Type::kObject;
    is_object ? json_.open_object(key, JsonWriter::kOneLine) : json_.open_array(key, JsonWriter::kOneLine);
    for (const JsonValue& item : value.items) {
      if (is_object) json_.key(item.key);
      any({}, item);
    }
    json_.close();
  }

  JsonWriter& json_;
};

}  // namespace

void write_json(const JsonType& type, const void* value, JsonLayout layout, const Sink& sink) {
  Buffer buffer(sink);
  JsonWriter json(buffer);
  Encoder(json).value({}, type, value, false, layout == JsonLayout::kOneLine);
  buffer.flush();
}

std::string to_json(const JsonType& type, const void* value) {
  std::string text;
  write_json(type, value, JsonLayout::kOneLine, [&](std::string_view piece) { text += piece; });
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace rackgauge
