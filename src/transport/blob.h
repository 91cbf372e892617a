// The blobs that two ends give each other through Peer::exchange(). Each is a struct with a field list, as JSON.
#pragma once

#include "base/json/codec.h"

namespace rackgauge {

// Throws if the other end left out a field, or garbled one.
void read_blob(std::string_view blob, const JsonType& type, void* value);

template <typename T>
T from_blob(std::string_view blob) {
  T value{};
  read_blob(blob, json_type<T>(), &value);
  return value;
}

}  // namespace rackgauge
