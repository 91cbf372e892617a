// The options of `bench`, bound to a Plan. Each row states an option's parser, range and scope once. The help, the
// checks of a plan that was built in code, and what a client sends its server all come from the rows.
#pragma once

#include "bench/complete_plan.h"
#include "bench/peer_options.h"

namespace rackgauge {

// All but the transports' own. The plan's present values are the defaults. A caller may remove options afterwards.
void add_plan_options(Options& options, Plan& plan);

// For a plan whose options have been set. Refuses options that contradict each other or have no effect, applies the
// defaults that depend on which were given, and calls complete(). Throws a usage error.
void complete_from_options(Plan& plan, const Options& options);

// Throws a usage error for a member that its option would not take: the option's parser alone knows the range.
void check_option_ranges(const Plan& plan);

// Option names and their values, as they would be typed.
using OptionValues = std::map<std::string, std::string>;

// What a client sends: the options whose scope is not Scope::kCommand, where they differ from the defaults.
OptionValues workload_options(const Plan& plan);
// What a server makes of them. Throws for an option that is unknown, not a client's to set, or beyond the limits.
Workload workload_from(const OptionValues& values);

}  // namespace rackgauge
