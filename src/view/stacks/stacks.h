// A profile's stacks, in the formats that other tools read. docs/reference/profile.md describes them.
#pragma once

#include "base/output_file.h"
#include "result/profile.h"

namespace rackgauge {

// Folded stacks, as flamegraph.pl and speedscope read them: "thread;root;leaf weight", sorted. They are those on the
// CPU, in samples for a clock and else in events; or, if the profile has `off_cpu`, those off it, in microseconds.
void write_folded(const ProfileResult& profile, const Sink& sink);

// The gzipped protocol buffer of google/pprof, with the stacks on and off the CPU as sample types of their own.
void write_pprof(const ProfileResult& profile, const Sink& sink);

}  // namespace rackgauge
