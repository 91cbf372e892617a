// A measurement as text, for a server that offered load itself to send to its client.
#pragma once

#include <string>

#include "load/measurement.h"

namespace rackgauge::control {

std::string to_text(const Measurement& measurement);
// Throws if the text is malformed.
Measurement measurement_from(std::string_view text);

}  // namespace rackgauge::control
