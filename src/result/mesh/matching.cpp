#include "result/mesh/matching.h"

#include <numeric>

#include "base/host_list.h"

namespace rackgauge::mesh {

std::vector<uint32_t> MatchedHosts::add(ScanPaths& scan) {
  const std::set<std::string_view> own(scan.hosts.begin(), scan.hosts.end());
  // The earlier hosts that this scan does not name exactly, by their bare names.
  std::multimap<std::string_view, std::string_view> others;
  for (const auto& [host, numbers] : numbers_) {
    if (!own.contains(host)) others.emplace(short_host_name(host), host);
  }
  const auto known_as = [&](std::string_view host) {
    const std::string_view bare = short_host_name(host);
    if (numbers_.contains(host) || others.count(bare) != 1) return host;
    const std::string_view other = others.find(bare)->second;
    return host == bare || other == bare ? other : host;
  };

  const RankNames names(scan.hosts);
  std::map<std::string_view, size_t> ranks_seen;
  std::vector<uint32_t> by_rank;
  by_rank.reserve(scan.hosts.size());
  for (const std::string& host : scan.hosts) {
    const std::string_view key = known_as(host);
    std::vector<uint32_t>& numbers = numbers_[std::string(key)];
    const size_t turn = ranks_seen[key]++;
    if (turn == numbers.size()) {
      numbers.push_back(hosts_.size());
      hosts_.push_back(host);
      names_.push_back(names[static_cast<Rank>(by_rank.size())]);
    }
    by_rank.push_back(numbers[turn]);
  }
  for (StepPaths& step : scan.steps) {
    for (PathSample& path : step.paths) std::tie(path.from, path.to) = std::pair(by_rank[path.from], by_rank[path.to]);
  }
  return by_rank;
}

std::string MatchedHosts::ranges(std::span<const uint32_t> numbers) const {
  std::vector<std::string> hosts;
  hosts.reserve(numbers.size());
  for (const uint32_t number : numbers) hosts.push_back(hosts_[number].empty() ? names_[number] : hosts_[number]);
  return host_ranges(hosts, RangeStyle::kShortest);
}

std::vector<std::pair<StepKey, RailStep>> keyed_steps(const MeshResult& result) {
  if (!result.overview) return {};
  const std::vector<RailStep>& steps = result.overview->steps;
  std::vector<size_t> as_measured(steps.size());
  std::iota(as_measured.begin(), as_measured.end(), 0);
  std::ranges::stable_sort(as_measured, {}, [&](size_t index) { return steps[index].step; });
  std::vector<std::pair<StepKey, RailStep>> keyed(steps.size());
  std::map<StepKey, size_t> repeats;
  for (const size_t index : as_measured) {
    const RailStep& step = steps[index];
    StepKey key{.device = step.device, .size_bytes = step.size_bytes, .peak = step.peak};
    if (std::isfinite(step.target_ops_per_s)) key.target_ops_per_s = step.target_ops_per_s;
    key.repeat = repeats[key]++;
    keyed[index] = {std::move(key), step};
  }
  return keyed;
}

}  // namespace rackgauge::mesh
