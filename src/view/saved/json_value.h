// Parses the JSON value at the start of a text, without keeping its long list of records.
#pragma once

#include <cstddef>
#include <functional>
#include <nlohmann/json.hpp>
#include <string_view>

namespace rackgauge::saved {

// Not the ordered kind, whose objects take quadratic time to fill.
using Json = nlohmann::json;
using Take = std::function<void(const Json&)>;

inline constexpr size_t kDeepest = 64;

enum class Fault { kNone, kSyntax, kTooDeep };

struct Parsed {
  Json value;
  Fault fault;
  size_t length;
  bool ran_out;
};

// The elements of a top-level "traceEvents" or "intervals" go to `take`, or are skipped if there is none.
// Their "ts" and "dur" come as text if they have a fraction, since a double cannot hold a date to the nanosecond.
Parsed parse_first_value(std::string_view text, Take take = {});

}  // namespace rackgauge::saved
