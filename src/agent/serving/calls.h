// What the agent answers on its control socket, and on dynolog's port. docs/reference/agent.md describes both.
#pragma once

#include "agent/outputs/history.h"
#include "agent/serving/call_server.h"
#include "sources/source.h"

namespace rackgauge::agent {

CallServer::Handler control_calls(ProcessTable& processes, const History& history, const HostInfo& host);
CallServer::Handler dynolog_calls(ProcessTable& processes, const sources::Settings& settings);

}  // namespace rackgauge::agent
