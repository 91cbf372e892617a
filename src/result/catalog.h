// Every schema that we write. Being listed here gives a result its JSON Schema and its round-trip test, and the
// templates behind its writer and reader are then compiled once.
#pragma once

#include <span>
#include <string_view>

namespace rackgauge {

struct JsonType;

struct ResultType {
  std::string_view name;  // The struct's kName.
  const JsonType& (*type)();
  void* (*make)();  // These two are for code that handles every result alike.
  void (*destroy)(void* result);
};

std::span<const ResultType> result_types();

// Throws std::logic_error for a struct that is not in the catalogue.
const JsonType& result_type(std::string_view name);

}  // namespace rackgauge
