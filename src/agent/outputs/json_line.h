#pragma once

#include "agent/outputs/dynolog_keys.h"
#include "base/host_info.h"

namespace rackgauge::agent {

// How every line of a recording begins.
inline constexpr std::string_view kLineStart = R"({"schema": "rackgauge.agent/)";

// An AgentSample on one line, without the sources that are absent. It is written by hand, since filling the struct
// would copy every series' name for every sample; a test reads it back. `keys` may be null.
std::string json_line(const SampleBatch& batch, const HostInfo& host, DynologKeys* keys = nullptr);

}  // namespace rackgauge::agent
