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
    {"first-device", "", "With no --device, take the first active adapter, not the fastest", 0, 0, kOwnEnd, kNamesEndpoint},
    {"ib-port", "N", "The adapter's port (the fastest active one)", 1, 255, kOwnEnd, kNamesEndpoint, "peer-ib-port"},
    {"peer-ib-port", "N", "The port of the peer's adapter", 1, 255, kPeerEnd, kNamesEndpoint},
    {"gid-index", "N", "This end's GID index (chosen so that both ends agree)", 0, 1023, kOwnEnd, kChoosesPath, "peer-gid-index"},
    {"peer-gid-index", "N", "The peer's GID index", 0, 1023, kPeerEnd, kChoosesPath},
    {"mtu", "256|512|1024|2048|4096", "The path's MTU (the smaller of the two ports')", 0, 0, kOwnEnd, kChoosesPath},
    {"tclass", "N", "Traffic class, or type of service (0)", 0, 255, kOwnEnd, kChoosesPath},
    {"hop-limit", "N", "The hop limit of routed packets (64)", 0, 255, kOwnEnd, kChoosesPath},
    {"flow-label", "N", "The flow label, which picks RoCE v2's UDP source port and so the path (0)", 0, 0xfffff, kBothEnds, kChoosesPath},
    {"pkey-index", "N", "Which entry of the port's partition table (0)", 0, 65535, kOwnEnd, kChoosesPath},
    {"retry-count", "N", "Retransmissions before giving up (7)", 0, 7, kBothEnds, kChoosesPath},
    {"outstanding-reads", "N", "Reads and atomics on the wire per queue (the adapters' maximum)", 1, 255},
    {"rdma-cm", "", "Connect the queues through librdmacm", 0, 0, kBothEnds, kChoosesPath},
    {"on-demand-paging", "", "Register buffers without pinning them", 0, 0, kOwnEnd},
    {"strict-ordering", "", "Do not ask for PCIe relaxed ordering", 0, 0, kOwnEnd},
    {"gpu-registration", "peermem|dmabuf", "How GPU memory is registered with the adapter (the first that works)",
     0, 0, kOwnEnd, kNamesEndpoint | kSizesMemory},
    {"pcie-mapping", "", "Export CUDA memory as a dma-buf through BAR1", 0, 0, kOwnEnd, kNamesEndpoint | kSizesMemory},
    {"data-direct", "", "Reach CUDA memory by mlx5's Data Direct; implies --pcie-mapping",
     0, 0, kOwnEnd, kNamesEndpoint | kSizesMemory},
});
// clang-format on

void check_gpu_options(const TransportOptions& options) {
  const std::array kinds = {rdma::own_memory(options).kind, rdma::peer_memory(options).kind};
  for (const char* name : {"gpu-registration", "pcie-mapping", "data-direct"}) {
    refuse_if(options.has(name) && std::ranges::count(kinds, memory::Kind::kHost) == 2,
              fmt::format("--{} has no effect on host memory", name), "add --memory cuda:0, or leave it out");
  }
  for (const char* name : {"pcie-mapping", "data-direct"}) {
    if (!options.has(name)) continue;
    refuse_if(std::ranges::count(kinds, memory::Kind::kRocm) > 0, fmt::format("--{} is only for CUDA's memory", name),
              "leave it out");
    refuse_if(options.text("gpu-registration") == "peermem",
              fmt::format("--{} needs dma-buf, not --gpu-registration peermem", name), "leave out one of them");
  }
}

void check_options(const LinkSpec& spec) {
  check_gpu_options(spec.options);
  refuse_if(spec.options.number("pkey-index").value_or(0) != 0 && spec.options.has("rdma-cm"),
            "--rdma-cm takes the partition from the IP address, so --pkey-index has no effect",
            "reach the peer by its address on the partition's IPoIB interface");
  const std::string mode = spec.options.text("link-mode", "rc");
  refuse_if(mode != "rc" && mode != "ud", fmt::format("--link-mode {} is not a link mode of verbs", mode),
            "use rc or ud");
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
