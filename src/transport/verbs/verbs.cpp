#include "transport/verbs/verbs.h"

#include <fmt/core.h>

#include "transport/rdma/shape.h"
#include "transport/verbs/driver.h"

namespace rackgauge {
namespace {

void check_knobs(const LinkSpec& spec) {
  const std::string mode = spec.tuning.text("link-mode", "rc");
  if (mode != "rc" && mode != "ud")
    throw usage_error(fmt::format("--link-mode {} is not one of verbs'", mode), "use rc or ud");
  if (mode == "ud" && spec.tuning.has("rdma-cm")) {
    throw usage_error("--rdma-cm connects only reliable queues, not those of --link-mode ud", "leave it out");
  }
}

}  // namespace

Transport verbs_transport() {
  return {.name = "verbs",
          .summary = "InfiniBand and RoCE, through libibverbs",
          .completion_source = rdma::completion_source_of,
          .connect = verbs::connect,
          .check = check_knobs,
          .memory = rdma::memory_of,
          .probe = verbs::probe,
          .survey = verbs::survey,
          .open_fabric_stream = verbs::open_fabric_stream};
}

}  // namespace rackgauge
