#include "cli/agent/options.h"

namespace rackgauge::cli {

void declare_job_options(Options& /*options*/, sources::JobSettings& /*jobs*/) {}

}  // namespace rackgauge::cli
