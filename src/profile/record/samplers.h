// The streams of samples on the CPU: their events, groups and rates.
#pragma once

#include "profile/plan.h"
#include "profile/record/trials.h"
#include "result/profile.h"

namespace rackgauge::profile {

// The first event leads a group on each of its PMUs. Fills in the result's events and rate, and notes what it gave up.
// Throws if the first event cannot be sampled.
std::vector<Stream> choose_samplers(const Plan& plan, std::vector<cpu::Event> events, const cpu::Catalog& catalog,
                                    Trials& trials, ProfileResult& result);

}  // namespace rackgauge::profile
