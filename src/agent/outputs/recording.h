#pragma once

#include "agent/outputs/outlet.h"
#include "base/host_info.h"

namespace rackgauge::agent {

// Appends a line of JSON for each round to a file, or to standard output if `name` is "-". Throws a usage error if the
// file cannot be written, or holds something else.
Deliver record_to(const std::string& name, const HostInfo& host, bool with_dynolog_keys);

}  // namespace rackgauge::agent
