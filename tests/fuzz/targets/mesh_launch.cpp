// What `mesh --hosts` reads: a host file, a subnet, and all that the launcher prints.
#include "base/host_list.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "mesh/launch/host_file.h"
#include "mesh/launch/launcher_output.h"
#include "mesh/launch/network.h"

namespace rackgauge::fuzz {

void host_file(std::string_view input) {
  if (const auto subnet = mesh::Subnet::parse(input))
    require(mesh::Subnet::parse(subnet->to_string()).value().contains(subnet->address), "a subnet reads back");
  accepts([&] {
    for (const std::string& host : mesh::parse_host_file(input)) {
      require(
          !host.empty() && host.front() != '-' && host.find_first_of(" \t\r\n:=#$`'\";&|<>()\\") == std::string::npos,
          "a name means nothing to ssh, a shell or a launcher");
    }
  });
}

void launcher_output(std::string_view input) {
  const auto sorted = [&](size_t piece) {
    constexpr auto kStream = mesh::LauncherOutput::Stream::kErrors;
    mesh::LauncherOutput output;
    std::string text;
    for (size_t start = 0; start < input.size(); start += piece)
      text += output.add(kStream, input.substr(start, piece));
    text += output.finish(kStream);
    require(output.notices().find('\x1b') == std::string::npos, "no notice can steer a terminal");
    return std::tuple(text, output.notices(), output.status_of_rank_0(), output.earlier_failure());
  };
  require(sorted(input.size()) == sorted(3), "pieces may end anywhere");
}

}  // namespace rackgauge::fuzz
