#include "transport/urma/urma.h"

#include <fmt/core.h>

#include "transport/urma/adapter.h"
#include "transport/urma/fabric_stream.h"

namespace rackgauge {
namespace urma {
namespace {

void check_knobs(const LinkSpec& spec) {
  const Tuning& tuning = spec.tuning;
  if (tuning.text("link-mode") == "ud") throw usage_error("--link-mode ud is not one of urma's", "use rm, rc or um");
  const Mode mode = mode_of(tuning);
  const Order order = order_of(tuning);
  if (((order == Order::kTarget || order == Order::kLayer) && mode != Mode::kRc) ||
      (order == Order::kInitiator && mode != Mode::kRm) || (order == Order::kNone && mode == Mode::kRm)) {
    throw usage_error(fmt::format("--order-type {} does not go with --link-mode {}", tuning.text("order-type"),
                                  tuning.text("link-mode", "rm")),
                      "rm takes initiator; rc takes target, layer or none; um takes none");
  }
  if (tuning.text("bond-level") == "iodie" && !tuning.has("ctp")) {
    throw usage_error("--bond-level iodie needs --ctp", "add it, or bond by port");
  }
  if (tuning.has("uboe")) {
    if (tuning.has("ctp")) throw usage_error("--uboe does not carry --ctp", "leave out one of them");
    if (!tuning.has("source-ip") || !tuning.has("dest-ip"))
      throw usage_error("--uboe needs --source-ip and --dest-ip", "give both");
    return;
  }
  for (const KnobName knob : std::to_array<KnobName>({"source-ip", "dest-ip", "dscp", "vlan", "service-level"})) {
    if (tuning.has(knob)) throw usage_error(fmt::format("--{} has no effect without --uboe", knob.text), "add it");
  }
}

uint64_t probe(const LinkSpec& spec) {
  const Device device = Device::choose(spec);
  device.check_usable(spec);
  return device.largest_message(spec);
}

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer) {
  auto adapter = std::make_unique<UrmaAdapter>(Device::choose(spec), spec, role);
  LinkFacts facts = adapter->jetties().join(*peer);
  return rdma::connect_over(std::move(adapter), spec, std::move(facts), *peer);
}

}  // namespace
}  // namespace urma

Transport urma_transport() {
  return {.name = "urma",
          .summary = "UnifiedBus, through liburma",
          .completion_source = rdma::completion_source_of,
          .connect = urma::connect,
          .check = urma::check_knobs,
          .memory = rdma::memory_of,
          .probe = urma::probe,
          .survey = urma::survey,
          .open_fabric_stream = urma::open_fabric_stream};
}

}  // namespace rackgauge
