#include "base/json/type.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace rackgauge {
namespace {

static_assert(std::endian::native == std::endian::little, "integers are widened and narrowed by their first bytes");

// Takes the first entry off a field list, and gives the member that it names: "x" of `keyed("k", or_null(x))`.
std::string_view take_member_name(std::string_view& names) {
  size_t end = 0;
  for (int depth = 0; end < names.size() && (names[end] != ',' || depth > 0); ++end)
    depth += static_cast<int>(names[end] == '(') - static_cast<int>(names[end] == ')');
  std::string_view entry = names.substr(0, end);
  names.remove_prefix(std::min(end + 1, names.size()));
  entry = entry.substr(0, entry.find(')'));
  return trim(entry.substr(entry.find_last_of("(,") + 1));
}

void add_field(std::vector<JsonField>& fields, JsonField field) {
  const auto earlier = field.style.flattened ? fields.end() : std::ranges::find(fields, field.key, &JsonField::key);
  (earlier == fields.end() ? fields.emplace_back() : *earlier) = std::move(field);
}

}  // namespace

JsonType json_detail::struct_type(const void* sample, std::string_view names, std::span<const ListedField> listed) {
  JsonType type{.shape = Shape::kStruct};
  for (const auto& [member, member_type, style] : listed) {
    const std::string_view name = take_member_name(names);
    if (member_type == nullptr) continue;
    const size_t offset = static_cast<const char*>(member) - static_cast<const char*>(sample);
    if (style.flattened && member_type->shape == Shape::kStruct) {
      for (JsonField field : member_type->fields) {
        field.offset += offset;
        add_field(type.fields, std::move(field));
      }
      continue;
    }
    std::string key(style.flattened ? "" : style.key.empty() ? name : style.key);
    if (style.in_seconds && style.key.empty()) key += "_s";
    add_field(type.fields, {std::move(key), offset, member_type, style});
  }
  return type;
}

uint64_t load_unsigned(const JsonType& type, const void* value) {
  uint64_t bits = 0;
  std::memcpy(&bits, value, type.bytes);
  return bits;
}

int64_t load_signed(const JsonType& type, const void* value) {
  const size_t spare_bits = 64 - 8 * type.bytes;
  return static_cast<int64_t>(load_unsigned(type, value) << spare_bits) >> spare_bits;
}

void store_integer(const JsonType& type, void* value, uint64_t bits) { std::memcpy(value, &bits, type.bytes); }

uint64_t largest_integer(const JsonType& type) {
  return UINT64_MAX >> (64 - 8 * type.bytes + (type.is_signed ? 1 : 0));
}

}  // namespace rackgauge
