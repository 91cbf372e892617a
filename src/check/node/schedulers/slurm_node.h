// A node as `scontrol show node` describes it.
#pragma once

#include <string>
#include <string_view>

namespace rackgauge::node {

struct SlurmNode {
  // Throws if the text has no state.
  static SlurmNode parse(std::string_view shown);

  bool is_drained() const;
  // Down, failed, booting, rebooting, powering down or in maintenance: Slurm or an administrator is dealing with it.
  bool is_out_of_service() const;

  std::string state;   // "IDLE+DRAIN".
  std::string reason;  // Without Slurm's "[user@time]". It may have several lines.
};

}  // namespace rackgauge::node
