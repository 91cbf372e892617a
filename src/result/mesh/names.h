// How verdicts and views name ranks and suspects.
#pragma once

#include "result/mesh/suspect.h"

namespace rackgauge::mesh {

// "a, b and c".
std::string word_list(std::span<const std::string> words);
// The same, with "and 5 more" beyond the eighth.
std::string short_list(size_t count, const std::function<std::string(size_t)>& name_at);

class RankNames {
 public:
  // `hosts` is by rank.
  explicit RankNames(std::vector<std::string> hosts = {});

  // "node317"; "node317 (rank 5)" if that host has several ranks; "rank 5" if the host is not known.
  std::string operator[](Rank rank) const;
  // "node5 [eth0, eth1]", "node2 [eth0] - node6 [eth0]", or "node[0-3] - node[4-7] [eth0]" for a cut.
  std::string with_devices(const Suspect& suspect) const;

  // These leave nothing out. More than three hosts are written as ranges: "node[1-4,9]".
  std::string list(std::span<const Rank> ranks) const;
  // Always as ranges, for a group that is named beside another.
  std::string ranges(std::span<const Rank> ranks) const;
  std::string list(std::span<const Suspect* const> suspects) const;

 private:
  std::vector<std::string> hosts_;
  std::vector<bool> shares_host_;  // By rank.
};

// The suspect's reason, and the side that the evidence points to.
std::string reason_and_evidence(const Suspect& suspect);

}  // namespace rackgauge::mesh
