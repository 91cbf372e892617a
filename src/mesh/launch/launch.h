// `mesh --hosts`: runs the launcher, and stands between it and the user until the job has ended.
#pragma once

#include <functional>
#include <span>

#include "base/error.h"
#include "base/observer.h"
#include "base/time.h"
#include "mesh/launch/plan.h"

namespace rackgauge::mesh {

// Where the ranks' text goes.
struct LaunchSinks {
  std::function<void(std::string_view)> output;
  std::function<void(std::string_view)> errors;
};

// The ranks had started, so rank 0 may have written its files.
class LostJobError final : public Error {
 public:
  using Error::Error;
};

// Each rank runs this program with `arguments`. Returns the exit status of the job, whose ranks have then said all
// there is to say. Throws if the job did not start, and a LostJobError if it ended without a word.
int launch_job(const LaunchPlan& plan, std::span<const std::string> arguments, Nanos startup_timeout,
               const LaunchSinks& sinks, Observer& observer);

}  // namespace rackgauge::mesh
