#pragma once

#include <string>

#include "stats/distribution.h"

namespace rackgauge {

// HdrHistogram's compressed V2 encoding in base64 ("HISTF..."), which its libraries read and merge.
std::string encode_hdr(const Distribution& distribution);

}  // namespace rackgauge
