// What a server reports about a step, as JSON that travels in Blob messages. Decoding throws if it is malformed.
#pragma once

#include <string>

#include "bench/explain/server_stats.h"
#include "load/measurement.h"

namespace rackgauge::control {

// Of the load that the server offered in a bidirectional run. Gaps and sampled operations stay behind.
std::string encode_measurement(const Measurement& measurement);
Measurement decode_measurement(std::string_view text);

std::string encode_stats(const EndStats& stats);
EndStats decode_stats(std::string_view text);

}  // namespace rackgauge::control
