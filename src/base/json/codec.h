// Structs with a field list (fields.h) to JSON and back: the one codec of results and of messages between hosts.
#pragma once

#include "base/json/type.h"
#include "base/output_file.h"

namespace rackgauge {

inline constexpr size_t kDeepestJson = 64;

enum class JsonLayout {
  kIndented,  // A line for each field, but one for each row of a table.
  kOneLine,
};

// Ends with a line feed.
void write_json(const JsonType& type, const void* value, JsonLayout layout, const Sink& sink);

template <typename T>
void write_json(const T& value, JsonLayout layout, const Sink& sink) {
  write_json(json_type<T>(), &value, layout, sink);
}

// On one line, without a line feed.
std::string to_json(const JsonType& type, const void* value);

template <typename T>
std::string to_json(const T& value) {
  return to_json(json_type<T>(), &value);
}

class JsonError : public Error {
 public:
  enum class Fault {
    kSyntax,
    kCutShort,
    kTooDeep,
    kWrongType,  // what() then gives the key's path and what it should hold.
  };

  JsonError(const std::string& cause, Fault kind, size_t where) : Error(cause), fault(kind), offset(where) {}

  Fault fault;
  size_t offset;  // How much of the text had been read.
};

// Runs a later reading of the same text. It keeps the text alive, and may put errors in its own words.
using TextKeeper = std::function<void(const std::function<void()>& read)>;

// Reads the value that `text` starts with, and returns its length. With a `keeper`, Rows are left in the text until
// they are walked, and Ctrl-C ends the reading. Throws JsonError.
size_t read_json_prefix(std::string_view text, const JsonType& type, void* value, const TextKeeper& keeper = {});

// The same, where only white space may follow.
void read_json(std::string_view text, const JsonType& type, void* value);

template <typename T>
T from_json(std::string_view text) {
  T value{};
  read_json(text, json_type<T>(), &value);
  return value;
}

// For what another host sent. Strings and keys pass through terminal_text(), and an integer must be written as one.
// Rows stay in `text`, which must outlive them, so that the caller can stop at its own limit.
void read_peer_json(std::string_view text, const JsonType& type, void* value);

template <typename T>
T from_peer_json(std::string_view text) {
  T value{};
  read_peer_json(text, json_type<T>(), &value);
  return value;
}

// A JSON Schema, draft 2020-12, of what write_json() gives for the type.
void write_json_schema(const JsonType& type, std::string_view schema_name, const Sink& sink);

}  // namespace rackgauge
