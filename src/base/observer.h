#pragma once

#include <optional>
#include <string_view>

namespace rackgauge {

// Hears from a job while it runs, since measuring code never prints. This base class ignores everything.
class Observer {
 public:
  virtual ~Observer() = default;

  // The result has gained something that a user would like to see at once, such as a step.
  virtual void result_grew() {}
  // `done` is the share of `what` that is finished, if that is known.
  virtual void progress(std::string_view /*what*/, std::optional<double> /*done*/) {}
  // A line about how the work is going, which stays on the screen.
  virtual void report(std::string_view /*line*/) {}
  // A line for standard error that is not part of the result. Safe from any thread.
  virtual void log(std::string_view /*line*/) {}
};

}  // namespace rackgauge
