#pragma once

#include <nlohmann/json.hpp>

#include "agent/traces/process_table.h"

namespace rackgauge::agent {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Process, pid, own_pid, uid, job, state, waiting_id, trace_id, was_busy, idle_polls)

}  // namespace rackgauge::agent
