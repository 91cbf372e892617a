// Enumerations as users and the protocol spell them. Each has one table.
#pragma once

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge {

template <typename Value>
struct Named {
  std::string_view name;
  Value value;
};

// "a, b, c", for any table whose rows have a name.
template <typename Table>
std::string list_names(const Table& table) {
  std::string list;
  for (const auto& row : table) list.append(list.empty() ? "" : ", ").append(row.name);
  return list;
}

// The row of that name, in any letter case; a usage error that lists the choices if there is none.
template <typename Table>
const auto& find_named(const Table& table, std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  for (const auto& row : table) {
    if (row.name == wanted) return row;
  }
  throw usage_error(fmt::format("'{}' is not known", name), "choose one of " + list_names(table));
}

template <typename Table, typename Value>
std::string_view name_of(const Table& table, Value value) {
  for (const auto& row : table) {
    if (row.value == value) return row.name;
  }
  return "unknown";
}

}  // namespace rackgauge
