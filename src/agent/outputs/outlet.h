#pragma once

#include <optional>
#include <thread>

#include "agent/round.h"

namespace rackgauge::agent {

struct Delivery {
  std::string problem;               // Empty if it went through.
  std::optional<Nanos> retry_after;  // Else the round is given up. 0 leaves the pause to the outlet.
};

using Deliver = std::function<Delivery(const Round&)>;

// Hands rounds to something that may be slow, on a thread of its own. When its queue is full the oldest is dropped.
class Outlet {
 public:
  // `deliver` and `log` may outlive this, if the first never returns.
  Outlet(std::string name, size_t capacity, Deliver deliver, Log log);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  // Gives what is queued two seconds to go out, and logs how much did not.
  ~Outlet();

  void add(const Round& round);

  struct Counts {
    uint64_t sent = 0;
    uint64_t dropped = 0;
    size_t queued = 0;
  };
  Counts counts() const;
  const std::string& name() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace rackgauge::agent
