#pragma once

#include "stats/distribution.h"

namespace rackgauge {

// HdrHistogram's compressed V2 encoding in base64 ("HISTF..."), which its libraries read and merge.
std::string encode_hdr(const Distribution& distribution);

// Undoes encode_hdr(), but for the minimum, mean and maximum, which are only as exact as the buckets.
// None if the text is damaged, has no samples, or is of another layout than ours.
std::optional<Distribution> decode_hdr(std::string_view text);

}  // namespace rackgauge
