// A place in a saved document. Any key may be missing, which reads as null; one of the wrong type is an Error that
// names the file and the key.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge::html {

class Field {
 public:
  // Both must outlive it, and all that is taken from it.
  Field(const nlohmann::json& document, std::string_view file) : value_(&document), file_(file) {}

  Field operator[](std::string_view key) const;
  std::vector<Field> items() const;
  std::vector<Field> members() const;
  // Of an item, that of its list.
  std::string_view key() const { return key_; }

  explicit operator bool() const;  // Not null.
  bool is_number() const;
  bool is_object() const;
  bool is_list() const;
  bool is_true() const;

  std::optional<double> number() const;
  // None unless it is a whole number below `count`.
  std::optional<size_t> index(size_t count) const;
  // Any value in words: empty for null, and a list with commas.
  std::string text() const;

  [[noreturn]] void refuse(std::string_view wanted) const;

 private:
  Field child(const nlohmann::json& value, std::string_view key) const;

  const nlohmann::json* value_;
  std::string_view file_;
  std::string_view key_;
};

}  // namespace rackgauge::html
