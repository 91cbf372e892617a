#include <map>

#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

struct Zone {
  double last = 0;
  double wrapped = 0;
};

// The counter of a busy package wraps in a few minutes.
std::optional<double> unwrapped(std::map<std::string, Zone>& zones, const std::string& path, ScrapeContext& in) {
  const std::optional<double> now = in.number(path, "/energy_uj");
  if (!now) return std::nullopt;
  Zone& zone = zones[path];
  if (*now < zone.last) zone.wrapped += in.number(path, "/max_energy_range_uj").value_or(zone.last);
  zone.last = *now;
  return zone.wrapped + *now;
}

}  // namespace

Source energy(const Settings& /*settings*/) {
  return [zones = std::map<std::string, Zone>()](ScrapeContext& in) mutable {
    std::map<std::string, unsigned> seen;
    for (const std::string& entry : in.names_in(in.sys, "class/powercap")) {
      const std::string path = fmt::format("{}class/powercap/{}", in.sys, entry);
      // "package-1" has its own index. Others, such as "dram", are numbered as they come.
      const std::string full_name(in.text(path, "/name"));
      if (full_name.empty()) continue;
      std::string_view rest = full_name;
      const std::string zone(take_until(rest, '-'));
      const std::string index = rest.empty() ? std::to_string(seen[zone]++) : std::string(take_until(rest, '-'));
      std::string name = "node_rapl_";
      in.add({append_name(name, zone) += "_joules_total", kCounter, "Energy that the zone has used"},
             {{"index", index}, {"path", path}}, divided(unwrapped(zones, path, in), 1e6));
    }
  };
}

}  // namespace rackgauge::sources
