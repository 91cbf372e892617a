#include "base/json/codec.h"
#include "base/json/writer.h"

namespace rackgauge {
namespace {

using Shape = JsonType::Shape;

class SchemaWriter {
 public:
  explicit SchemaWriter(JsonWriter& json) : json_(json) {}

  // Adds the keywords that describe `type` to the object that is open.
  void keywords(const JsonType& type, const FieldStyle& style, bool nullable) {
    switch (type.shape) {
      case Shape::kBoolean:
        return json_type("boolean", nullable);
      case Shape::kInteger:
        if (!type.is_signed) json_.add("minimum", 0);
        return json_type(style.in_seconds ? "number" : "integer", nullable);
      case Shape::kDouble:
        return json_type("number", true);
      case Shape::kText:
        if (!type.words.empty()) list("enum", type.words, nullable);
        return json_type("string", nullable);
      case Shape::kOptional:
        return keywords(*type.item_types.front(), style, true);
      case Shape::kList:
        json_type("array", nullable);
        return subschema("items", *type.item_types.front(), {.in_seconds = style.in_seconds});
      case Shape::kDictionary:
        json_type("object", nullable);
        return subschema("additionalProperties", *type.item_types.front());
      case Shape::kVariant:
        json_.open_array("anyOf");
        for (const JsonType* choice : type.item_types) subschema({}, *choice, {.or_null = nullable});
        return json_.close();
      case Shape::kStruct:
        json_type("object", nullable);
        return properties(type);
      case Shape::kAny:
        return;
    }
  }

 private:
  void json_type(std::string_view name, bool nullable) {
    nullable ? list("type", {name, "null"}, false) : json_.add("type", name);
  }

  void list(std::string_view key, const std::vector<std::string_view>& words, bool with_null) {
    json_.open_array(key, JsonWriter::kOneLine);
    for (const std::string_view word : words) json_.add({}, word);
    if (with_null) json_.add({}, std::nullopt);
    json_.close();
  }

  void subschema(std::string_view key, const JsonType& type, const FieldStyle& style = {}) {
    const JsonType& inner = type.shape == Shape::kOptional ? *type.item_types.front() : type;
    json_.open_object(key, inner.shape <= Shape::kText ? JsonWriter::kOneLine : JsonWriter::kLines);
    keywords(type, style, style.or_null);
    json_.close();
  }

  // No key is required, since a file from an earlier release or another program may lack any.
  void properties(const JsonType& type) {
    const JsonType* other_keys = nullptr;
    json_.open_object("properties");
    for (const JsonField& field : type.fields) {
      if (!field.style.flattened) {
        subschema(field.key, *field.type, field.style);
      } else if (field.type->shape == Shape::kDictionary) {
        other_keys = field.type->item_types.front();
      } else {
        for (const JsonField& inner : field.type->item_types.front()->fields)
          subschema(inner.key, *inner.type, inner.style);
      }
    }
    json_.close();
    if (other_keys != nullptr) subschema("additionalProperties", *other_keys);
  }

  JsonWriter& json_;
};

}  // namespace

void write_json_schema(const JsonType& type, std::string_view schema_name, const Sink& sink) {
  Buffer buffer(sink);
  JsonWriter json(buffer);
  json.open_object();
  json.add("$schema", "https://json-schema.org/draft/2020-12/schema");
  json.add("title", schema_name);
  SchemaWriter(json).keywords(type, {}, false);
  json.close();
  buffer.flush();
}

}  // namespace rackgauge
