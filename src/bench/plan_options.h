// The options of `bench`, bound to a Plan. Each row states an option's parser, range and scope once. The help, the
// checks of a plan that was built in code, and what a client sends its server all come from the rows.
#pragma once

#include "bench/plan.h"

namespace rackgauge {

// All but the transports' own. The plan's present values are the defaults. A caller may remove options afterwards.
void add_plan_options(Options& options, Plan& plan);

// For a plan whose options have been set. Refuses options that contradict each other or have no effect, applies the
// defaults that depend on which were given, and calls complete(). Throws a usage error.
void complete_from_options(Plan& plan, const Options& options);

// Chooses what the plan leaves open (transport, sizes, mode, depth, port). Throws a usage error, which names the
// option through flag(), unless the plan can then be run.
void complete(Plan& plan);

// Option names and their values, as they would be typed.
using OptionValues = std::map<std::string, std::string>;

// What a client sends: the options whose scope is not Scope::kCommand, where they differ from the defaults.
OptionValues workload_options(const Plan& plan);
// What a server makes of them. Throws for an option that is unknown, not a client's to set, or beyond the limits.
Workload workload_from(const OptionValues& values);

// These serve `serve` too.

namespace parsers {
// CPUs that this process may use.
Parser<CpuList> cpus();
}  // namespace parsers

void add_token_option(Options& options, std::string help);
// Empty if the option was not given. The file may be a pipe, so it is not read until Ctrl-C can end the wait.
std::string read_token(const Options& options);

}  // namespace rackgauge
