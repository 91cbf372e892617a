#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

bool is_wanted(std::string_view name) {
  return name == "oom_kill" || name.starts_with("pgpg") || name.starts_with("pswp") ||
         (name.starts_with("pg") && name.ends_with("fault")) || name.starts_with("numa_") ||
         name.starts_with("allocstall") || name == "compact_stall";
}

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

}  // namespace

Source memory(const Settings& /*settings*/) { return read_memory; }

}  // namespace rackgauge::sources
