#pragma once

#include "transport/urma/device.h"

namespace rackgauge::urma {

// For --tp-aware and --uboe: gets a transport path to `remote`, sets it up, and swaps handles with the peer.
ActivePath agree_on_path(const Library& urma, Context* context, const TransportOptions& options, const Eid& local,
                         const Eid& remote, Peer& peer);

}  // namespace rackgauge::urma
