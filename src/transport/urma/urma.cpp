
#include "inventory/sysfs.h"
#include "transport/registry.h"
#include "transport/urma/adapter.h"

namespace rackgauge {
namespace urma {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kOptions = std::to_array<TransportOption>({
    {"eid-index", "N", "Which of the device's EIDs (0)", 0, 1023, kOwnEnd, kChoosesPath, "peer-eid-index"},
    {"peer-eid-index", "N", "The peer's EID index", 0, 1023, kPeerEnd, kChoosesPath},
    {"ctp", "", "Use CTP in place of RTP", 0, 0, kBothEnds, kChoosesPath},
    {"priority", "N", "The priority, 0 to 15 (the first that the device lists for RTP or CTP)", 0, 15, kOwnEnd, kChoosesPath},
    {"order-type", "target|initiator|layer|none", "Who keeps requests in order (by --link-mode)",
     0, 0, kBothEnds, kChoosesPath},
    {"queues-per-receiver", "N", "Jetties that share a receive queue (1)", 1, 16384},
    {"lock-free", "", "Leave out the provider's locks", 0, 0, kOwnEnd},
    {"inline-completions", "", "Let small receives arrive inside their completion", 0, 0, kOwnEnd},
    {"bond-mode", "standalone|active_backup|balance", "The mode of a bonding device (standalone)",
     0, 0, kBothEnds, kChoosesPath},
    {"bond-level", "iodie|port", "The level of a bonding device (iodie with --ctp, otherwise port)", 0, 0, kBothEnds, kChoosesPath},
    {"library-log", "", "Show liburma's log on standard error", 0, 0, kOwnEnd},
    {"tp-aware", "", "Choose and activate the transport path in rackgauge itself", 0, 0, kBothEnds, kChoosesPath},
    {"uboe", "", "UB over Ethernet; implies --tp-aware", 0, 0, kBothEnds, kNamesEndpoint},
    {"source-ip", "IP", "This end's address, for --uboe", 0, 0, kOwnEnd, kNamesEndpoint, "dest-ip"},
    {"dest-ip", "IP", "The peer's address, for --uboe", 0, 0, kOwnEnd, kNamesEndpoint, "source-ip"},
    {"vlan", "N", "The VLAN, for --uboe (none)", 0, 4095, kOwnEnd},
});
// clang-format on

void check_options(const LinkSpec& spec) {
  const TransportOptions& options = spec.options;
  refuse_if(options.text("link-mode") == "ud", "--link-mode ud is not a link mode of urma", "use rm, rc or um");
  const Mode mode = chosen_mode(options);
  const Order order = chosen_order(options);
  refuse_if(((order == Order::kTarget || order == Order::kLayer) && mode != Mode::kRc) ||
                (order == Order::kInitiator && mode != Mode::kRm) || (order == Order::kNone && mode == Mode::kRm),
            fmt::format("--order-type {} does not go with --link-mode {}", options.text("order-type"),
                        options.text("link-mode", "rm")),
            "rm takes initiator; rc takes target, layer or none; um takes none");
  refuse_if(options.text("bond-level") == "iodie" && !options.has("ctp"), "--bond-level iodie needs --ctp",
            "add it, or bond by port");
  // A write lands in its slot before the receiver hears of it, so one that overtakes may replace what is yet to be
  // checked.
  refuse_if(
      spec.verify && spec.depth > 1 && options.text("echo-by") == "write" && options.text("bond-mode") == "balance",
      "--verify cannot check echoes by write that overtake each other, as they do with --bond-mode balance",
      "echo by send, or use --depth 1");
  if (options.has("uboe")) {
    refuse_if(options.has("ctp"), "--uboe does not carry --ctp", "leave out one of them");
    refuse_if(!options.has("source-ip") || !options.has("dest-ip"), "--uboe needs --source-ip and --dest-ip",
              "give both");
    return;
  }
  for (const char* name : {"source-ip", "dest-ip", "dscp", "vlan", "service-level"})
    refuse_if(options.has(name), fmt::format("--{} has no effect without --uboe", name), "add it");
}

uint64_t probe(const LinkSpec& spec) {
  const Device device = Device::choose(spec);
  device.check_usable(spec);
  return device.largest_message(spec);
}

std::optional<int> numa_node(const LinkSpec& spec, const std::optional<Address>& /*control*/) {
  return inventory::Sysfs(spec.files).ub_device(Device::choose(spec).name()).numa_node();
}

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer) {
  auto adapter = std::make_unique<UrmaAdapter>(Device::choose(spec), spec, role);
  LinkFacts facts = adapter->jetties().join(*peer);
  return rdma::connect_over(std::move(adapter), spec, std::move(facts), *peer);
}

}  // namespace
}  // namespace urma

Transport urma_transport() {
  return rdma::complete({.name = "urma",
                         .summary = "UnifiedBus, through liburma",
                         .options = {urma::kOptions, dscp_option()},
                         .connect = urma::connect,
                         .check_options = urma::check_options,
                         .probe = urma::probe,
                         .numa_node = urma::numa_node,
                         .devices = inventory::read_ub_devices,
                         .describe_hardware = urma::describe_hardware,
                         .open_fabric_stream = urma::open_fabric_stream});
}

}  // namespace rackgauge
