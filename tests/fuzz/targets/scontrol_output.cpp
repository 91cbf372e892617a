// What `scontrol show node` prints, and the reason that goes back to it.
#include "base/safe_text.h"
#include "check/node/schedulers/slurm.h"
#include "check/node/schedulers/slurm_node.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {

void scontrol_output(std::string_view input) {
  const std::string idle = "NodeName=node7 \n   State=IDLE Weight=1\n   ";
  for (const char* field : {"Comment=", "Extra="}) {
    const auto node = node::SlurmNode::parse(idle + field + std::string(input));
    require(node.state == "IDLE" && node.reason.empty(), "a comment forges no state and no reason");
  }

  NodeResult result;
  result.outcome = Outcome::kFail;
  const size_t half = input.size() / 2;
  result.add(
      {.code = "xid", .message = std::string(input.substr(half)), .subjects = {std::string(input.substr(0, half))}});
  const std::string reason = node::drain_reason(result);
  require(reason.size() <= 200 && terminal_text(reason) == reason, "a reason is one short line");
  for (const char* stamp : {"", " [root@2026-01-01T00:00:00]"})
    require(node::SlurmNode::parse(fmt::format("{}Reason={}{}\n\n", idle, reason, stamp)).reason == reason,
            "a reason reads back");

  accepts([&] {
    const auto node = node::SlurmNode::parse(input);
    require(!node.is_drained() || node.state.find("DRAIN") != std::string::npos, "only its state drains a node");
    node.is_out_of_service();
  });
}

}  // namespace rackgauge::fuzz
