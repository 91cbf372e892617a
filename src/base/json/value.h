#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

// Any JSON, for other programs' documents whose shape is not ours to fix.
struct JsonValue {
  enum class Type { kNull, kBoolean, kNumber, kString, kArray, kObject };

  // The last member with that key; a null value if there is none, so that lookups can be chained.
  const JsonValue& operator[](std::string_view name) const;
  bool is_null() const { return type == Type::kNull; }
  std::optional<double> number() const;

  Type type = Type::kNull;
  std::string key;               // Within an object.
  std::string text;              // A string, or a number or boolean as it was spelt, so that no digit is lost.
  std::vector<JsonValue> items;  // Of an array or object.
  size_t offset = 0;             // In the text that was read: just after the value, or after its opening bracket.
};

}  // namespace rackgauge
