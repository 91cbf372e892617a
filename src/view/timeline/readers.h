// A reader for each kind of input, and what they share.
#pragma once

#include "view/saved/saved_file.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {

using saved::Json;
using saved::member;
using saved::optional_at;
using saved::whole_at;
using SharedFile = std::shared_ptr<const saved::File>;

Input read_bench(const SharedFile& file);
Input read_stat(const SharedFile& file);
Input read_recording(const SharedFile& file);
Input read_capture(const SharedFile& file);
Input read_pytorch(const SharedFile& file);

// With the document's host, and nothing in it yet.
Part part_of(const saved::File& file, const Json& document);

// A text as it is, anything else as JSON, and null as nothing.
std::string text_of(const Json& value);

}  // namespace rackgauge::timeline
