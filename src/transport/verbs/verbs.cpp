#include "transport/rdma/adapter.h"
#include "transport/registry.h"
#include "transport/verbs/counters.h"
#include "transport/verbs/driver.h"

namespace rackgauge {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kOptions = std::to_array<TransportOption>({
    {"ib-port", "N", "The adapter's port (the first active one)", 1, 255, kOwnEnd, kNamesEndpoint, "peer-ib-port"},
    {"peer-ib-port", "N", "The same for the peer", 1, 255, kPeerEnd, kNamesEndpoint},
    {"gid-index", "N", "Our GID (chosen so that both ends agree)", 0, 1023, kOwnEnd, kChoosesPath, "peer-gid-index"},
    {"peer-gid-index", "N", "The same for the peer", 0, 1023, kPeerEnd, kChoosesPath},
    {"mtu", "256|512|1024|2048|4096", "The path's MTU (the smaller of the two ports')", 0, 0, kOwnEnd, kChoosesPath},
    {"tclass", "N", "Traffic class, or type of service (0)", 0, 255, kOwnEnd, kChoosesPath},
    {"hop-limit", "N", "For routed packets (64)", 0, 255, kOwnEnd, kChoosesPath},
    {"flow-label", "N", "Picks RoCE v2's UDP source port, and so the path (0)", 0, 0xfffff, kBothEnds, kChoosesPath},
    {"pkey-index", "N", "Which entry of the port's partition table (0)", 0, 65535, kOwnEnd, kChoosesPath},
    {"retry-count", "N", "Retransmissions before giving up (7)", 0, 7, kBothEnds, kChoosesPath},
    {"outstanding-reads", "N", "Reads and atomics on the wire per queue (the adapters' most)", 1, 255},
    {"rdma-cm", "", "Connect the queues through librdmacm", 0, 0, kBothEnds, kChoosesPath},
    {"on-demand-paging", "", "Register buffers without pinning them", 0, 0, kOwnEnd},
    {"strict-ordering", "", "Do not ask for PCIe relaxed ordering", 0, 0, kOwnEnd},
});
// clang-format on

void check_options(const LinkSpec& spec) {
  const std::string mode = spec.options.text("link-mode", "rc");
  refuse_if(mode != "rc" && mode != "ud", fmt::format("--link-mode {} is not one of verbs'", mode), "use rc or ud");
  refuse_if(mode == "ud" && spec.options.has("rdma-cm"),
            "--rdma-cm connects only reliable queues, not those of --link-mode ud", "leave it out");
}

}  // namespace

Transport verbs_transport() {
  return rdma::complete({.name = "verbs",
                         .summary = "InfiniBand and RoCE, through libibverbs",
                         .capabilities = {.meets_perftest = true},
                         .options = {kOptions},
                         .counters = verbs::counters(),
                         .connect = verbs::connect,
                         .check_options = check_options,
                         .probe = verbs::probe,
                         .numa_node = verbs::numa_node,
                         .devices = inventory::read_rdma_ports,
                         .describe_hardware = verbs::describe_hardware,
                         .open_fabric_stream = verbs::open_fabric_stream});
}

}  // namespace rackgauge
