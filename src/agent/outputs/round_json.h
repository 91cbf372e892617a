#pragma once

#include "agent/outputs/dynolog_keys.h"
#include "base/host_info.h"

namespace rackgauge::agent {

// How every line of a recording begins.
inline constexpr std::string_view kLineStart = R"({"schema": "rackgauge.agent/)";

// One line, without the sources that are absent. `keys` may be null.
std::string json_line(const Round& round, const HostInfo& host, DynologKeys* keys = nullptr);

// The same as a document, with every source and its costs.
std::string json_document(const Round& round, const HostInfo& host, DynologKeys* keys = nullptr);

}  // namespace rackgauge::agent
