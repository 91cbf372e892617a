#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

bool is_wanted(std::string_view name) {
  return name == "oom_kill" || name.starts_with("pgpg") || name.starts_with("pswp") ||
         (name.starts_with("pg") && contains(name, "fault")) || name.starts_with("numa_") ||
         name.starts_with("allocstall") || name == "compact_stall";
}

}  // namespace

void read_memory(ScrapeContext& in) {
  std::string name;
  for (std::string_view rest = in.text(in.proc, "meminfo"); !rest.empty();) {
    std::string_view line = take_line(rest);
    append_name(name = "node_memory_", take_word(line));
    const std::optional<double> value = take_number(line);
    const bool has_unit = take_word(line) == "kB";
    if (has_unit) name += "_bytes";
    in.add({name, kGauge, "From /proc/meminfo"}, scaled(value, has_unit ? 1024 : 1));
  }
  for (std::string_view rest = in.text(in.proc, "vmstat"); !rest.empty();) {
    std::string_view line = take_line(rest);
    const std::string_view field = take_word(line);
    if (!is_wanted(field)) continue;
    in.add({append_name(name = "node_vmstat_", field), kUntyped, "From /proc/vmstat"}, take_number(line));
  }
}

void read_numa(ScrapeContext& in) {
  const std::string nodes = in.sys + "devices/system/node/";
  for (const std::string& entry : in.recent_names_in(nodes)) {
    const std::string_view node = digits_after("node", entry);
    if (node.empty()) continue;
    const std::string folder = nodes + entry + '/';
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
}

}  // namespace rackgauge::sources
