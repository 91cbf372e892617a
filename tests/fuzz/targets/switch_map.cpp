// A file of --topology, and a list of hosts with ranges.
#include "mesh/map/switch_map.h"

#include "base/host_list.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {

void switch_map(std::string_view input) {
  constexpr size_t kMostHosts = 2000;
  // Ranges make a short input a long list, which is slow and shows nothing new.
  for (size_t digits = 0; const char letter : input) {
    digits = std::isdigit(static_cast<unsigned char>(letter)) != 0 ? digits + 1 : 0;
    if (digits > 2 && digits < 8) return;
  }
  accepts([&] {
    const std::vector<std::string> hosts = expand_host_list(input, kMostHosts);
    const std::set<std::string> each_once(hosts.begin(), hosts.end());
    for (const RangeStyle style : {RangeStyle::kSlurm, RangeStyle::kShortest}) {
      const std::vector<std::string> read = expand_host_list(host_ranges(hosts, style));
      require(read.size() == each_once.size() && std::set(read.begin(), read.end()) == each_once,
              "ranges keep their hosts");
    }
  });
  accepts([&] {
    const std::vector<std::string> hosts = {"n1", "n2", "n3.a", "n3.b", "n1"};
    for (const mesh::Switch& one :
         mesh::place_on_switches(mesh::parse_switch_map(input), hosts, std::array<std::string, 1>{"eth0"})) {
      require(!one.ranks.empty() && one.ranks.back() < hosts.size() &&
                  std::ranges::adjacent_find(one.ranks, std::greater_equal()) == one.ranks.end(),
              "a switch has some of the ranks, in rising order");
    }
  });
}

}  // namespace rackgauge::fuzz
