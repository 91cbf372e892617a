// The options that say where the other end is and how to reach it, for every command that has one.
#pragma once

#include "bench/plan.h"

namespace rackgauge {

// HOST, --ssh, --transport, --device, --port, --token-file and --timeout, under the heading "Link".
void add_peer_options(Options& options, Plan& plan);
// --numa-node and --peer-numa-node, under the present heading.
void add_numa_options(Options& options, Plan& plan);

// For a plan whose options have been set: reads HOST and the token into `plan.peer`. Throws a usage error.
void complete_peer_options(Plan& plan, const Options& options);

// These serve `serve` too.

namespace parsers {
// CPUs that this process may use.
Parser<CpuList> cpus();
}  // namespace parsers

// --numa-node, which takes a node of this host, or "any".
void add_numa_option(Options& options, NumaChoice& choice);

void add_token_option(Options& options, std::string help);
// Empty if the option was not given. The file may be a pipe, so it is not read until Ctrl-C can end the wait.
std::string read_token(const Options& options);

}  // namespace rackgauge
