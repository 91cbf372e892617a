#include "result/bench/numa.h"

#include <fmt/format.h>

#include <set>

#include "result/bench/analysis.h"

namespace rackgauge {
namespace {

void merge_nodes(std::optional<EndNuma::Nodes>& nodes, std::string& reason, const std::optional<EndNuma::Nodes>& more) {
  if (!more) return;
  std::set<int> all(more->begin(), more->end());
  if (nodes) all.insert(nodes->begin(), nodes->end());
  nodes.emplace(all.begin(), all.end());
  reason.clear();
}

}  // namespace

void EndNuma::merge(const EndNuma& other) {
  merge_nodes(worker_nodes, reasons.worker_nodes, other.worker_nodes);
  merge_nodes(buffer_nodes, reasons.buffer_nodes, other.buffer_nodes);
  far_workers = std::max(far_workers, other.far_workers);
}

std::string EndNuma::describe() const {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view what, const Nodes& nodes) {
    if (!nodes.empty()) parts.push_back(fmt::format("{} on node {}", what, fmt::join(nodes, "+")));
  };
  if (adapter_node) add("adapter", {*adapter_node});
  add("workers", worker_nodes.value_or(Nodes()));
  add("buffers", buffer_nodes.value_or(Nodes()));
  return parts.empty() ? "not known" : fmt::to_string(fmt::join(parts, ", "));
}

Finding far_workers_note(std::string_view where, std::vector<std::string> subjects) {
  return {
      "far-from-adapter", Severity::kNote,
      fmt::format(
          "workers ran on a different NUMA node from their adapter, which can add latency and lower the rate: {}",
          where),
      "leave out --cpus and --numa-node, let the process use the CPUs of the adapter's node, or use fewer --threads; "
      "name the adapter with --device if the two ends differ",
      std::move(subjects)};
}

void note_far_workers(const BenchResult& run, Judgement& judgement) {
  const std::vector<std::string> hosts = host_names(run);
  std::vector<std::string> ends;
  std::vector<std::string> subjects;
  for (const auto& [name, which] : kRunEnds) {
    const std::optional<EndNuma>& end = run.numa[which];
    if (!end || end->far_workers == 0) continue;
    ends.push_back(fmt::format("{} at the {} ({})", end->far_workers, name, end->describe()));
    const std::string& host = which == RunEnd::kClient ? hosts.front() : hosts.back();
    if (subjects.empty() || subjects.back() != host) subjects.push_back(host);
  }
  if (!ends.empty()) judgement.add(far_workers_note(fmt::to_string(fmt::join(ends, " and ")), std::move(subjects)));
}

}  // namespace rackgauge
