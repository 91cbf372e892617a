#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

void read_node(const std::string& folder, std::string_view node, ScrapeContext& in) {
  std::string name;
  for (std::string_view rest = in.text(folder, "meminfo"); !rest.empty();) {
    std::string_view line = take_line(rest);
    if (take_word(line) != "Node" || take_word(line).empty()) continue;
    append_name(name = "node_memory_numa_", take_word(line));
    const std::optional<double> value = take_number(line);
    in.add({name, kGauge, "From the node's meminfo, in bytes or huge pages"}, {{"node", node}},
           scaled(value, take_word(line) == "kB" ? 1024 : 1));
  }
  for (std::string_view rest = in.text(folder, "numastat"); !rest.empty();) {
    std::string_view line = take_line(rest);
    append_name(name = "node_memory_numa_", take_word(line)) += "_total";
    in.add({name, kCounter, "From the node's numastat, in pages"}, {{"node", node}}, take_number(line));
  }
}

}  // namespace

Source numa(const Settings& /*settings*/) {
  return [](ScrapeContext& in) {
    for (const inventory::Entry& node : in.devices().numa_nodes()) read_node(node.folder, node.name, in);
  };
}

}  // namespace rackgauge::sources
