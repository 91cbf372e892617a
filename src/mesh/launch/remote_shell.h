// How the launcher reaches the other hosts.
#pragma once

#include <span>

#include "base/time.h"
#include "mesh/launch/plan.h"

namespace rackgauge::mesh {

// RACKGAUGE_SSH takes HOST COMMAND, and a launcher gives the command as many words. This script for /bin/sh joins them.
inline constexpr std::string_view kRemoteShellScript = "host=$1\nshift\nexec \"$RACKGAUGE_SSH\" \"$host\" \"$*\"\n";

// Logs in to each other host, and throws an error that names all where that fails, or where this release of the helper
// is not at the same path as here. A launcher would name one of them, or hang.
void check_logins(std::span<const JobHost> hosts, Nanos timeout);

}  // namespace rackgauge::mesh
