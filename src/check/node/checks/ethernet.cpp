// Finds an MTU, or a setting of priority flow control (PFC) or ECN, that differs from like ports' or the baseline's.
#include <fmt/format.h>

#include "check/node/like_ports.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

std::string priority_words(unsigned mask) {
  std::vector<unsigned> priorities;
  for (unsigned priority = 0; priority < 8; ++priority) {
    if ((mask >> priority & 1) != 0) priorities.push_back(priority);
  }
  return priorities.empty() ? "no priority" : fmt::format("priority {}", fmt::join(priorities, ","));
}

// The value that most of the like ports that are up have, and of equally common ones the largest.
template <typename Value>
Value usual_setting(std::span<const NodePort> ports, const NodePort& one, std::optional<Value> AdapterPort::*member) {
  std::map<Value, size_t, std::greater<>> tally;
  for (const NodePort& other : ports) {
    const std::optional<Value>& value = other.port->*member;
    if (other.kind == one.kind && other.port->is_up() && value) ++tally[*value];
  }
  return std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second; })->first;
}

void judge_mtu(Findings& out, std::span<const NodePort> ports, const NodePort& one, uint64_t mtu) {
  // RoCE's own MTU follows the interface's. On other ports it concerns only IP.
  const bool is_roce = one.adapter->has_rdma && one.port->link_layer == "Ethernet";
  uint64_t largest = mtu;
  for (const NodePort& other : ports) {
    if (other.kind == one.kind && other.port->is_up()) largest = std::max(largest, other.port->mtu_bytes.value_or(0));
  }
  const uint64_t before = one.in_baseline == nullptr ? mtu : one.in_baseline->mtu_bytes.value_or(mtu);
  const uint64_t expected = largest > mtu && (is_roce || one.in_baseline == nullptr) ? largest : before;
  if (expected == mtu) return;
  const std::string text = fmt::format("the MTU of {} is {}, but {} {}", one.port->interface, mtu, expected,
                                       expected == largest ? "on similar ports" : "in the baseline");
  const std::string remedy =
      fmt::format("run 'ip link set {} mtu {}', and save the MTU in the node's network configuration",
                  one.port->interface, expected);
  const About about = out.port(*one.adapter, *one.port);
  mtu < expected && (is_roce || mtu < before) ? out.error("mtu", about, text, remedy)
                                              : out.warning("mtu", about, text, remedy);
}

struct PrioritySetting {
  const char* code;
  const char* name;
  std::optional<unsigned> AdapterPort::*member;
  bool is_vital;  // RoCE drops packets under load without it.
  const char* remedy;
};

constexpr std::array<PrioritySetting, 2> kPrioritySettings = {
    {{"pfc", "PFC", &AdapterPort::pfc_priorities, true, "set PFC with 'dcb pfc set' or mlnx_qos, to match the switch"},
     {"ecn", "ECN", &AdapterPort::ecn_priorities, false, "set ECN in the files under /sys/class/net/INTERFACE/ecn"}}};

void judge_priorities(Findings& out, std::span<const NodePort> ports, const NodePort& one,
                      const PrioritySetting& setting) {
  const std::optional<unsigned> own = one.port->*setting.member;
  if (!own || !one.adapter->has_rdma) return;
  const unsigned usual = usual_setting(ports, one, setting.member);
  const unsigned before = one.in_baseline == nullptr ? *own : (one.in_baseline->*setting.member).value_or(*own);
  const bool by_baseline = *own != before;
  // Where it is the others that have changed since the baseline, they are blamed.
  const bool others_changed = std::ranges::any_of(ports, [&](const NodePort& other) {
    return other.kind == one.kind && other.port->*setting.member == usual && other.in_baseline != nullptr &&
           other.in_baseline->*setting.member == own;
  });
  if (!by_baseline && (*own == usual || others_changed)) return;
  const std::string text =
      fmt::format("{} is on for {}, but {} for {}", setting.name, priority_words(*own),
                  by_baseline ? "in the baseline" : "on similar ports", priority_words(by_baseline ? before : usual));
  const About about = out.port(*one.adapter, *one.port);
  setting.is_vital ? out.error(setting.code, about, text, setting.remedy)
                   : out.warning(setting.code, about, text, setting.remedy);
}

}  // namespace

void check_ethernet(Findings& out) {
  const std::vector<NodePort> ports = ports_of(out.node, out.baseline);
  bool any_has_settings = false;
  for (const NodePort& one : ports) {
    if (!one.port->is_up() || !one.port->mtu_bytes) continue;
    any_has_settings = true;
    judge_mtu(out, ports, one, *one.port->mtu_bytes);
    for (const PrioritySetting& setting : kPrioritySettings) judge_priorities(out, ports, one, setting);
  }
  if (!any_has_settings) out.absent("no port that is up has a network interface");
}

}  // namespace rackgauge::node
