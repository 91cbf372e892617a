#include "inventory/numa_nodes.h"

#include <algorithm>

#include "base/error.h"
#include "base/memory_policy.h"
#include "base/text.h"
#include "inventory/sysfs.h"

namespace rackgauge::inventory {
namespace {

constexpr unsigned kLocalDistance = 10;
// ACPI's table has a byte for each distance.
constexpr unsigned kUnknownDistance = 256;

CpuList cpus_of_node(const Entry& node) try { return parse_cpu_list(node.read("cpulist")); } catch (const Error&) {
  // The file is empty for a node without CPUs.
  return {};
}

}  // namespace

NumaNodes::NumaNodes(const SystemFiles& files) {
  std::map<int, Entry> entries;
  for (Entry& entry : Sysfs(files).numa_nodes()) {
    if (const int node = parse_number<int>(entry.name).value_or(kMaxNumaNodes); node < kMaxNumaNodes)
      entries[node] = std::move(entry);
  }
  for (const auto& [node, entry] : entries) nodes_.push_back(node);
  for (const auto& [node, entry] : entries) {
    for (const unsigned cpu : cpus_of_node(entry)) node_of_cpu_[cpu] = node;
    // The row has a number for each node that is online, and no gaps where the nodes' numbers have them.
    const std::string text = entry.read("distance");
    const std::vector<std::string_view> row = split(text, ' ');
    for (size_t index = 0; row.size() == nodes_.size() && index < row.size(); ++index)
      distances_[{node, nodes_[index]}] = parse_number<unsigned>(row[index]).value_or(kUnknownDistance);
  }
}

bool NumaNodes::has(int node) const { return std::ranges::binary_search(nodes_, node); }

std::optional<int> NumaNodes::node_of(unsigned cpu) const {
  const auto found = node_of_cpu_.find(cpu);
  return found == node_of_cpu_.end() ? std::nullopt : std::optional(found->second);
}

unsigned NumaNodes::distance(int node, unsigned cpu) const {
  const std::optional<int> other = node_of(cpu);
  if (other == node) return kLocalDistance;
  const auto found = distances_.find({node, other.value_or(-1)});
  return found == distances_.end() ? kUnknownDistance : std::max(found->second, kLocalDistance + 1);
}

bool NumaNodes::is_far(int node, unsigned cpu) const {
  const unsigned own = distance(node, cpu);
  return node_of(cpu) &&
         std::ranges::any_of(node_of_cpu_, [&](const auto& other) { return distance(node, other.first) < own; });
}

}  // namespace rackgauge::inventory
