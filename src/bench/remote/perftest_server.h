// An unmodified perftest server as the other end. It takes no part in one-sided operations, so any load can
// be offered to it. docs/compatibility.md describes its handshake.
#pragma once

#include "base/units.h"
#include "bench/remote/remote.h"

namespace rackgauge {

// Greets a server that may be perftest's or ours, and says which answered.
bool answers_as_perftest(const Fd& socket, Nanos timeout);
// A bandwidth server prints what it is sent, which is in units of `bandwidth_unit` bytes a second.
std::unique_ptr<Remote> make_perftest_server(Fd socket, PeerKind kind, Nanos timeout, double bandwidth_unit = kMiB);

// What the workload has that a perftest server cannot take part in; empty if nothing.
std::string beyond_perftest(const Workload& workload);

}  // namespace rackgauge
