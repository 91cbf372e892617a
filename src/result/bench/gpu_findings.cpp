#include "result/bench/gpu_findings.h"

#include "result/link/line_rate.h"

namespace rackgauge {
namespace {

// The distances at which traffic crosses the root complex, and NCCL does not use GPUDirect RDMA by default.
constexpr auto kFarDistances = std::to_array<Named<std::string_view>>({
    {"PHB", "a host bridge"},
    {"NODE", "two host bridges"},
    {"SYS", "the link between the sockets"},
});

void add_gpu_findings(const LinkPath& path, RunEnd end, const std::string& host, std::vector<Finding>& findings) {
  const std::string prefix = end == RunEnd::kClient ? "" : "peer_";
  const auto fact = [&](const char* name) { return path.fact_text(prefix + name); };
  const std::string way = fmt::format("between the {}'s {} ({}) and {}", name_of(kRunEnds, end), fact("memory"),
                                      fact("gpu_pci"), fact("device"));
  std::vector<std::string> subjects = {host, fact("device"), fact("gpu_pci"), fact("device_pci")};
  std::erase(subjects, "");
  for (const auto& [distance, crossed] : kFarDistances) {
    if (fact("gpu_distance") != distance) continue;
    findings.push_back(
        {"far-gpu", Severity::kWarning,
         fmt::format("traffic {} crosses {} ({}), which may limit the bandwidth", way, crossed, distance),
         fmt::format("choose a GPU and an adapter on one PCIe switch; 'rackgauge doctor' on {} names each GPU's "
                     "nearest adapter",
                     host),
         subjects});
  }
  const std::string ports = fact("gpu_acs_ports");
  if (ports.empty()) return;
  for (const std::string_view port : split(ports, ' ')) subjects.emplace_back(port);
  findings.push_back(
      {"acs", Severity::kWarning,
       fmt::format("ACS on {} sends the traffic {} up to the root complex, so it may be slow or hang", ports, way),
       "turn ACS off in the BIOS, or with 'setpci -s PORT ECAP_ACS+6.w=0' after each boot; a virtual machine needs "
       "ACS, so in a virtual machine turn on the adapter's ATS instead",
       subjects});
}

}  // namespace

std::vector<Finding> gpu_findings(const LinkEntries& link, const std::vector<std::string>& hosts) {
  const LinkPath path{.facts = link};
  std::vector<Finding> findings;
  add_gpu_findings(path, RunEnd::kClient, hosts.front(), findings);
  const size_t clients = findings.size();
  add_gpu_findings(path, RunEnd::kServer, hosts.back(), findings);
  // Two ends on one host may share the GPU and the adapter, and one cause gets one finding.
  for (size_t index = findings.size(); index-- > clients;) {
    const bool is_repeat = std::ranges::any_of(std::span(findings).first(clients), [&](const Finding& earlier) {
      return earlier.code == findings[index].code && earlier.subjects == findings[index].subjects;
    });
    if (is_repeat) findings.erase(findings.begin() + static_cast<ptrdiff_t>(index));
  }
  return findings;
}

}  // namespace rackgauge
