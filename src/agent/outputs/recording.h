#pragma once

#include "agent/outputs/exporter.h"
#include "base/event.h"
#include "base/host_info.h"

namespace rackgauge::agent {

// Appends a line of JSON for each batch to a file, or to standard output if `name` is "-". Throws a usage error if the
// file cannot be written, or holds something else. `reader_left` is set once nobody reads standard output.
ExportFunction record_to(const std::string& name, const HostInfo& host, bool with_dynolog_keys,
                         std::shared_ptr<const Event> reader_left);

}  // namespace rackgauge::agent
