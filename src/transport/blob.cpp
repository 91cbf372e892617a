#include "transport/blob.h"

#include <fmt/core.h>

namespace rackgauge {

void read_blob(std::string_view blob, const JsonType& type, void* value) {
  constexpr const char* kHint = "run the same release of rackgauge at both ends";
  JsonValue given;
  try {
    read_peer_json(blob, type, value);
    given = from_json<JsonValue>(blob);
  } catch (const Error& error) {
    throw Error(fmt::format("the other end gave no usable connection details: {}", error.what()), kHint);
  }
  for (const JsonField& field : type.fields) {
    if (given[field.key].is_null()) throw Error(fmt::format("the other end gave no usable '{}'", field.key), kHint);
  }
}

}  // namespace rackgauge
