#pragma once

#include "transport/transport.h"

namespace rackgauge {

// Each is defined in the directory of its name.
Transport shm_transport();
Transport tcp_transport();
Transport udp_transport();
Transport verbs_transport();
Transport urma_transport();
Transport null_transport();

std::span<const Transport> transports();
// Null if there is none.
const Transport* find_transport(std::string_view name);

// The options of all transports, each once.
const std::vector<const TransportOption*>& all_transport_options();
// The name has no dashes. Null if there is none.
const TransportOption* find_transport_option(std::string_view name);
// "verbs and urma".
std::string transports_that_take(const TransportOption& option);

}  // namespace rackgauge
