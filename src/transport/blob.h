// The blobs that two ends give each other through Peer::exchange(). Each is a struct with a field list, as JSON.
#pragma once

#include "base/json/codec.h"

namespace rackgauge {

// Throws if the other end left out a field, or garbled one.
template <typename T>
T from_blob(std::string_view blob) {
  constexpr const char* kHint = "run the same release of rackgauge at both ends";
  T value{};
  JsonValue given;
  try {
    read_peer_json(blob, json_type<T>(), &value);
    given = from_json<JsonValue>(blob);
  } catch (const Error& error) {
    throw Error(fmt::format("the other end gave no usable connection details: {}", error.what()), kHint);
  }
  for (const JsonField& field : json_type<T>().fields) {
    if (given[field.key].is_null()) throw Error(fmt::format("the other end gave no usable '{}'", field.key), kHint);
  }
  return value;
}

}  // namespace rackgauge
