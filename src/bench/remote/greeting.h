#pragma once

#include "bench/control/channel.h"

namespace rackgauge {

struct Greeting {
  control::Welcome welcome;
  std::string run_key;  // Data connections prove with it that they belong to the run.
};

// Opens a control connection: each end proves to the other that it knows the token. Throws if either cannot.
Greeting greet_server(control::Channel& channel, const std::string& token);

}  // namespace rackgauge
