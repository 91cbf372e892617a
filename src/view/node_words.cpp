#include "view/node_words.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "base/units.h"

namespace rackgauge {
namespace {

using NodeRow = std::vector<std::string>;

std::string numa_node_cell(std::optional<int> numa_node) { return numa_node ? std::to_string(*numa_node) : ""; }

// In the largest unit of which there are at least two.
std::string baseline_age_words(double seconds) {
  constexpr auto kUnits = std::to_array<Named<uint64_t>>({{"day", 86'400}, {"hour", 3600}, {"minute", 60}});
  const auto whole = static_cast<uint64_t>(std::clamp(seconds, 0.0, 0x1p63));
  for (const auto& [unit, length] : kUnits) {
    if (whole >= 2 * length) return counted(whole / length, unit);
  }
  return counted(whole, "second");
}

std::string baseline_words(const node::BaselineInfo& baseline) {
  const std::string whose = baseline.is_same_node   ? "this node"
                            : baseline.host.empty() ? "another node"
                                                    : fmt::format("another node ({})", baseline.host);
  // A folder's name may be private, and pages are passed around.
  return fmt::format("{}, from {}{}", std::filesystem::path(baseline.file).filename().string(), whose,
                     baseline.age_s ? fmt::format(", {} earlier", baseline_age_words(*baseline.age_s)) : "");
}

// `row` ends with the adapter's link. Its state and rate follow, for each port.
void add_port_rows(NodeTable& table, NodeRow row, const node::Adapter& adapter) {
  const size_t width = row.size();
  if (adapter.ports.empty()) table.rows.push_back(row);
  for (const node::AdapterPort& port : adapter.ports) {
    const std::string_view state = port.state ? name_of(kPortStates, *port.state) : "unknown";
    row.push_back(adapter.ports.size() > 1 ? fmt::format("{}: {}", port.number, state) : std::string(state));
    row.push_back(port.bits_per_s ? format_bit_rate(static_cast<double>(*port.bits_per_s) / 8) : "");
    table.rows.push_back(std::exchange(row, NodeRow(width)));
  }
}

}  // namespace

std::string node_title_words(const NodeResult& result) {
  const node::Identity& identity = result.inventory.identity;
  NodeRow words = {identity.name.empty() ? "an unnamed node" : identity.name};
  if (!identity.product.empty()) words.push_back(identity.product);
  if (!identity.hypervisor.empty())
    words.push_back("a virtual machine" + (identity.hypervisor == "unknown" ? "" : " (" + identity.hypervisor + ")"));
  if (result.inventory.is_copy) words.emplace_back("read from a copy of its files");
  return fmt::format("{}", fmt::join(words, ", "));
}

Dictionary<std::string> node_fact_lines(const NodeResult& result) {
  Dictionary<std::string> lines;
  if (result.baseline) lines.emplace_back("Baseline", baseline_words(*result.baseline));
  std::map<std::string, size_t> counts;
  for (const node::Gpu& gpu : result.inventory.gpus) {
    if (!gpu.model.empty()) ++counts[gpu.model];
  }
  NodeRow models;
  for (const auto& [model, count] : counts) models.push_back(fmt::format("{} x {}", count, model));
  if (!models.empty()) lines.emplace_back("GPUs", fmt::format("{}", fmt::join(models, ", ")));
  return lines;
}

NodeTable node_gpu_table(const node::Inventory& inventory) {
  NodeTable table{{"GPU", "NUMA", "PCIe"}};
  if (std::ranges::any_of(inventory.gpus, [](const node::Gpu& gpu) { return !gpu.nearest_adapter.empty(); }))
    table.headings.insert(table.headings.end(), {"adapter", "distance", "PCIe", "port", "rate"});
  std::set<std::string> shown;
  for (const node::Gpu& gpu : inventory.gpus) {
    NodeRow row = {gpu.pci, numa_node_cell(gpu.numa_node), node::link_words(gpu.link)};
    if (!gpu.nearest_adapter.empty()) row.insert(row.end(), {gpu.nearest_adapter, gpu.distance});
    const node::Adapter* const adapter = gpu.nearest_adapter.empty() ? nullptr : inventory.adapter(gpu.nearest_adapter);
    if (adapter != nullptr) row.push_back(node::link_words(adapter->link));
    // An adapter that several GPUs share has its further ports listed once.
    if (adapter != nullptr && (adapter->ports.size() == 1 || shown.insert(adapter->name).second)) {
      add_port_rows(table, std::move(row), *adapter);
    } else {
      table.rows.push_back(std::move(row));
    }
  }
  return table;
}

NodeTable node_adapter_table(const node::Inventory& inventory) {
  NodeTable table{{"adapter", "address", "NUMA", "PCIe", "port", "rate"}};
  for (const node::Adapter& adapter : inventory.adapters) {
    if (!adapter.name.empty() && std::ranges::count(inventory.gpus, adapter.name, &node::Gpu::nearest_adapter) > 0)
      continue;
    const node::PciFunction* const function = inventory.function(adapter.pci);
    add_port_rows(table,
                  {adapter.name, adapter.pci, function == nullptr ? "" : numa_node_cell(function->numa_node),
                   node::link_words(adapter.link)},
                  adapter);
  }
  return table;
}

std::string node_scheduler_words(const NodeResult& result) {
  if (!result.scheduler) return {};
  return result.scheduler->detail.empty() ? result.scheduler->action : result.scheduler->detail;
}

}  // namespace rackgauge
