#include "view/html/field.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/safe_text.h"

namespace rackgauge::html {
namespace {

// Far above any count or time, and low enough that sums and products stay finite.
constexpr double kLargest = 1e30;

}  // namespace

Field Field::child(const nlohmann::json& value, std::string_view key) const {
  Field field(value, file_);
  field.key_ = key;
  return field;
}

Field Field::operator[](std::string_view key) const {
  static const nlohmann::json kNull;
  if (*this && !is_object()) refuse("an object");
  const auto found = value_->find(key);
  return found == value_->end() ? child(kNull, {}) : child(*found, found.key());
}

std::vector<Field> Field::items() const {
  if (*this && !is_list()) refuse("a list");
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const nlohmann::json& item : *value_) items.push_back(child(item, key_));
  return items;
}

std::vector<Field> Field::members() const {
  if (*this && !is_object()) refuse("an object");
  std::vector<Field> members;
  members.reserve(value_->size());
  for (auto member = value_->begin(); member != value_->end(); ++member)
    members.push_back(child(*member, member.key()));
  return members;
}

Field::operator bool() const { return !value_->is_null(); }
bool Field::is_number() const { return value_->is_number(); }
bool Field::is_object() const { return value_->is_object(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_true() const { return value_->is_boolean() && value_->get<bool>(); }

std::optional<double> Field::number() const {
  if (!*this) return std::nullopt;
  if (!is_number()) refuse("a number");
  const auto number = value_->get<double>();
  if (std::abs(number) > kLargest) refuse(fmt::format("a number below {}", kLargest));
  return std::abs(number) < 1 / kLargest ? 0 : number;
}

std::optional<size_t> Field::index(size_t count) const {
  const double place = number().value_or(-1);
  if (place < 0 || place >= static_cast<double>(count) || place != std::floor(place)) return std::nullopt;
  return static_cast<size_t>(place);
}

std::string Field::text() const {
  if (!*this) return {};
  if (value_->is_string()) return value_->get<std::string>();
  if (value_->is_boolean()) return is_true() ? "yes" : "no";
  if (value_->is_number_float()) return fmt::to_string(value_->get<double>());
  if (is_number()) return value_->dump();
  std::vector<std::string> parts;
  for (const Field& part : is_object() ? members() : items())
    parts.push_back(is_object() ? fmt::format("{} {}", part.key(), part.text()) : part.text());
  return fmt::format("{}", fmt::join(parts, ", "));
}

void Field::refuse(std::string_view wanted) const {
  const std::string found = is_object() ? "an object" : is_list() ? "a list" : value_->dump();
  throw Error(
      terminal_text(fmt::format(R"('{}' is not laid out as a result is: "{:.80}" holds {:.40} where {} belongs)", file_,
                                key_, found, wanted)),
      "use the file as it was written, or undo the edit");
}

}  // namespace rackgauge::html
