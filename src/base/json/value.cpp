#include "base/json/value.h"

#include "base/text.h"

namespace rackgauge {

const JsonValue& JsonValue::operator[](std::string_view name) const {
  static const JsonValue kAbsent;
  for (auto item = items.rbegin(); type == Type::kObject && item != items.rend(); ++item) {
    if (item->key == name) return *item;
  }
  return kAbsent;
}

std::optional<double> JsonValue::number() const {
  return type == Type::kNumber ? parse_number<double>(text) : std::nullopt;
}

}  // namespace rackgauge
