// The knobs of the RDMA transports, as data. Each is a flag of `bench`, and travels to the server by name.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace rackgauge {

struct Knob {
  std::string_view name;
  std::string_view transport;  // Empty for both verbs and urma.
  // Empty for a switch; else N, BYTES, TIME, NAME, IP, or choices such as "a|b".
  std::string_view value;
  std::string_view help;
  uint64_t lowest = 0;
  uint64_t highest = 0;
};

// clang-format off
inline constexpr auto kKnobs = std::to_array<Knob>({
    {"peer-device", "", "NAME", "The peer's adapter (one named like ours, else its best)"},
    {"link-mode", "", "rc|ud|rm|um", "verbs has rc (the default) and ud; urma has rm (the default), rc and um"},
    {"queues", "", "N", "Queue pairs or jetties per thread, which share --depth (1)", 1, 16384},
    {"post-list", "", "N", "The most requests chained in one post (64)", 1, 16384},
    {"receive-list", "", "N", "Receives chained in one post (all that are free)", 1, 32768},
    {"signal-every", "", "N", "With --bw-only, ask for one completion per N requests (half the depth)", 1, 65536},
    {"receive-depth", "", "N", "Receives posted per receive queue (512, or twice a queue's depth)", 1, 131072},
    {"completion-depth", "", "N", "Make the completion queue at least this deep", 1, 4194304},
    {"inline", "", "BYTES", "Copy messages up to this size into the request (urma: 0; verbs: up to 220)", 0, 4096},
    {"pieces", "", "N", "Gather each message from N pieces (1)", 1, 32},
    {"immediate", "", "", "Add immediate data to writes and sends"},
    {"echo-by", "", "send|write", "What carries an echo each way (send)"},
    {"acknowledge", "", "N", "The peer's worker acknowledges sends, N at a time or when idle", 1, 32768},
    {"ack-timeout", "", "N", "Retransmit after 4.096 us x 2^N (verbs: 14; urma: 17)", 0, 31},
    {"event-timeout", "", "TIME", "With --wait sleep, the longest wait for an event (50ms)", 0, kHour},
    {"region-per-queue", "", "", "Register each queue's buffer on its own"},
    {"huge-pages", "", "2m|1g|any", "Take buffers from reserved huge pages"},
    {"align", "", "BYTES", "Align buffers to this many bytes (a page)", 4 * kKiB, kGiB},
    {"service-level", "", "N", "0 to 15; for urma, with --uboe (0)", 0, 15},

    {"ib-port", "verbs", "N", "The adapter's port (the first active one)", 1, 255},
    {"peer-ib-port", "verbs", "N", "The same for the peer", 1, 255},
    {"gid-index", "verbs", "N", "Our GID (chosen so that both ends agree)", 0, 1023},
    {"peer-gid-index", "verbs", "N", "The same for the peer", 0, 1023},
    {"mtu", "verbs", "256|512|1024|2048|4096", "The path's MTU (the smaller of the two ports')"},
    {"tclass", "verbs", "N", "Traffic class, or type of service (0)", 0, 255},
    {"hop-limit", "verbs", "N", "For routed packets (64)", 0, 255},
    {"flow-label", "verbs", "N", "Picks RoCE v2's UDP source port, and so the path (0)", 0, 0xfffff},
    {"retry-count", "verbs", "N", "Retransmissions before giving up (7)", 0, 7},
    {"outstanding-reads", "verbs", "N", "Reads and atomics on the wire per queue (the adapters' most)", 1, 255},
    {"rdma-cm", "verbs", "", "Connect the queues through librdmacm"},
    {"on-demand-paging", "verbs", "", "Register buffers without pinning them"},
    {"strict-ordering", "verbs", "", "Do not ask for PCIe relaxed ordering"},

    {"eid-index", "urma", "N", "Which of the device's EIDs (0)", 0, 1023},
    {"peer-eid-index", "urma", "N", "The same for the peer", 0, 1023},
    {"ctp", "urma", "", "Use CTP in place of RTP"},
    {"priority", "urma", "N", "0 to 15 (the first that the device lists for RTP or CTP)", 0, 15},
    {"order-type", "urma", "target|initiator|layer|none", "Who keeps requests in order (by --link-mode)"},
    {"queues-per-receiver", "urma", "N", "Jetties that share a receive queue (1)", 1, 16384},
    {"lock-free", "urma", "", "Leave out the provider's locks"},
    {"inline-completions", "urma", "", "Let small receives arrive inside their completion"},
    {"bond-mode", "urma", "standalone|active_backup|balance", "For a bonding device (standalone)"},
    {"bond-level", "urma", "iodie|port", "For a bonding device (iodie with --ctp, else port)"},
    {"library-log", "urma", "", "Show liburma's log on standard error"},
    {"tp-aware", "urma", "", "Choose and activate the transport path ourselves"},
    {"uboe", "urma", "", "UB over Ethernet; implies --tp-aware"},
    {"source-ip", "urma", "IP", "Our address, for --uboe"},
    {"dest-ip", "urma", "IP", "The peer's address, for --uboe"},
    {"dscp", "urma", "N", "For --uboe (0)", 0, 63},
    {"vlan", "urma", "N", "For --uboe (none)", 0, 4095},
});
// clang-format on

// A knob's name, checked while compiling.
struct KnobName {
  consteval KnobName(const char* name)
      : text(kKnobs.at(std::ranges::find(kKnobs, name, &Knob::name) - kKnobs.begin()).name) {}
  std::string_view text;
};

// The knobs that were set.
class Tuning {
 public:
  using Values = std::map<std::string, std::string, std::less<>>;

  // Throws a usage error for an unknown knob or a value that it does not take.
  void set(std::string_view name, std::string_view text);
  const Values& values() const { return values_; }

  bool has(KnobName knob) const { return values_.contains(knob.text); }
  std::string text(KnobName knob, std::string_view otherwise = {}) const;
  std::optional<uint64_t> number(KnobName knob) const;

  // As the other end is to see it: "peer-X" in place of X, and the two addresses changed round.
  Tuning for_peer() const;
  // Takes from `own` those knobs that describe one end's hardware.
  void adopt_local_knobs(const Tuning& own);

 private:
  Values values_;
};

}  // namespace rackgauge
