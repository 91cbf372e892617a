#include "mesh/job/messages.h"

#include <bit>

#include "base/json/codec.h"
#include "base/safe_text.h"
#include "base/version.h"

namespace rackgauge {

// A packed value travels as the digits of a number, which keep each of its bits, and for a float also NaN and infinity.
template <typename Value, typename Number>
struct AsDigits {
  static std::string save(const Value& value) { return fmt::to_string(std::bit_cast<Number>(value)); }
  static Value load(std::string_view text) {
    const std::optional<Number> number = parse_number<Number>(text);
    if (!number) throw Error("it is not a number");
    return std::bit_cast<Value>(*number);
  }
};

template <>
struct JsonText<float> : AsDigits<float, float> {};
template <>
struct JsonText<mesh::PathTraits> : AsDigits<mesh::PathTraits, uint8_t> {};
template <>
struct JsonText<decltype(mesh::PathResult::tail_percent)>
    : AsDigits<decltype(mesh::PathResult::tail_percent), uint32_t> {};

namespace mesh {
namespace {

struct VersionedPayload {
  std::string release;  // It comes first, so that it is known even if the rest cannot be read.
  Payload payload;
  RACKGAUGE_FIELDS(release, flattened(payload))
};

bool is_consistent(const Payload& payload) {
  const std::array is_set = {payload.node.has_value(),  payload.listen.has_value(), payload.listening.has_value(),
                             payload.order.has_value(), payload.report.has_value(), payload.signal.has_value()};
  return std::ranges::count(is_set, true) == 1 &&
         (!payload.report || payload.report->results.size() == payload.report->notes.size());
}

}  // namespace

std::string encode(Payload payload) { return to_json(VersionedPayload{std::string(kVersionText), std::move(payload)}); }

Payload decode(const Message& message) {
  VersionedPayload read;
  try {
    read_json(message.bytes, json_type<VersionedPayload>(), &read);
    if (read.release == kVersionText && is_consistent(read.payload)) return std::move(read.payload);
  } catch (const JsonError&) {
    // The error below has the remedy.
  }
  throw Error(read.release.empty() || read.release == kVersionText
                  ? fmt::format("rank {} sent a message that this one cannot read", message.from)
                  : fmt::format("rank {} runs rackgauge {:.40}, and this one {}", message.from,
                                terminal_text(read.release), kVersionText),
              "install the same release of rackgauge on all hosts");
}

}  // namespace mesh
}  // namespace rackgauge
