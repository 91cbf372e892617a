#pragma once

#include "sources/source.h"

namespace rackgauge::agent {

// Appends the sample in the text exposition format, version 0.0.4.
void append_prometheus(const sources::Sample& sample, std::string& text);

}  // namespace rackgauge::agent
