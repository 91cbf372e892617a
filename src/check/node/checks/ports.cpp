// Judges each port's state and rate. A port with no cable is normal, so one that is down is blamed only on evidence
// that it should be up.
#include <fmt/format.h>

#include "base/units.h"
#include "check/node/like_ports.h"
#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {
namespace {

std::string rate_words(const AdapterPort& port) {
  const std::string rate = format_bit_rate(static_cast<double>(port.bits_per_s.value_or(0)) / 8);
  return port.mode.empty() ? rate : fmt::format("{} ({})", rate, port.mode);
}

// InfiniBand falls back to one lane, or to its first speed, where a cable is bad. Only XDR uses single lanes on
// purpose.
bool is_fallback_mode(std::string_view mode) {
  return (mode.starts_with("1X") && !mode.ends_with("XDR")) || mode.ends_with("SDR");
}

void judge_down_port(Findings& out, std::span<const NodePort> ports, const NodePort& one) {
  const auto count = [&](const auto& condition) {
    return static_cast<size_t>(std::ranges::count_if(ports, condition));
  };
  const size_t like = count([&](const NodePort& other) { return other.kind == one.kind; });
  const size_t like_up = count([&](const NodePort& other) { return other.kind == one.kind && other.port->is_up(); });
  const bool card_is_used =
      count([&](const NodePort& other) {
        const std::string& address = one.adapter->pci;
        return other.port->is_up() && other.adapter->pci.starts_with(address.substr(0, address.rfind('.')));
      }) > 0;
  // A card for management may be up, and have RoCE, while InfiniBand is down.
  const bool fabric_is_down = !card_is_used && count([&](const NodePort& other) {
                                                 const bool is_fabric = other.is_rail ||
                                                                        other.port->link_layer == "InfiniBand" ||
                                                                        one.port->link_layer == "Ethernet";
                                                 return other.adapter->has_rdma && other.port->is_up() && is_fabric;
                                               }) == 0;
  const bool was_used = one.port->has_carried_traffic;

  const About about = out.port(*one.adapter, *one.port);
  const bool is_disabled = one.port->state == PortState::kDisabled;
  const std::string state = is_disabled ? "the port is disabled" : "the port has no link";
  const std::string remedy = fmt::format(
      "{}; if the port is meant to be unused, give --waive port-down:{}",
      is_disabled ? "enable the port" : "check the cable, the transceivers and the switch's port", one.adapter->name);
  const auto blame = [&](const std::string& evidence) { out.error("port-down", about, state + evidence, remedy); };

  if (one.port->state == PortState::kNotActive) {
    return out.error("port-down", about, "the port has a physical link, but is not active",
                     "check that a subnet manager runs on the port's fabric (sminfo)");
  }
  if (one.in_baseline != nullptr && one.in_baseline->is_up()) return blame(", but is up in the baseline");
  if (!one.port->bond.empty()) return blame(", though it is a member of " + one.port->bond);
  const bool breaks_a_pattern =
      one.adapter->has_rdma ? like_up > 0 && (like > 2 || was_used || one.is_rail) : was_used && 2 * like_up > like;
  if (breaks_a_pattern) return blame(fmt::format(", while {} of {} similar ports are up", like_up, like));
  if (one.is_rail && (was_used || (fabric_is_down && like > 1)))
    return blame(", though it belongs to a GPU's nearest adapter");
  if (one.adapter->has_rdma && fabric_is_down && was_used)
    return blame(", though it has carried traffic, and no port of its fabric is up");

  if (one.in_baseline != nullptr) return;
  const bool is_needed = one.port->link_layer == "InfiniBand" || !out.node.gpus.empty();
  if (one.adapter->has_rdma && is_needed && (fabric_is_down || one.is_rail || (like > 2 && !card_is_used))) {
    return out.undecided("port-down", about, state + ", and no similar port is up to show whether this is a fault",
                         "check the cable; if the port is meant to be unused, give a --baseline or --waive port-down");
  }
  if (was_used || (one.adapter->has_rdma && like_up > 0))
    out.warning("port-down", about, state + (was_used ? ", though it has carried traffic" : ", unlike a similar port"),
                remedy);
}

// Returns false if it is blamed. The same chip serves InfiniBand or Ethernet, by a setting of its firmware.
bool judge_link_layer(Findings& out, std::span<const NodePort> ports, const NodePort& one) {
  constexpr size_t kFewestRailsForAPattern = 3;
  const std::string& own = one.port->link_layer;
  const auto differs = [&](const AdapterPort& other) {
    return !own.empty() && !other.link_layer.empty() && other.link_layer != own;
  };
  const auto model = [&](const NodePort& rail) { return model_of(*out.node.function(rail.adapter->pci)); };
  size_t rails = 0;
  size_t unlike = 0;
  for (const NodePort& other : ports) {
    if (!one.is_rail || !other.is_rail || model(other) != model(one)) continue;
    ++rails;
    unlike += differs(*other.port) ? 1 : 0;
  }
  const bool has_changed = one.in_baseline != nullptr && differs(*one.in_baseline);
  if (!has_changed && (one.in_baseline != nullptr || unlike < kFewestRailsForAPattern || 2 * unlike <= rails))
    return true;
  out.error(
      "link-layer", out.port(*one.adapter, *one.port),
      fmt::format("the link layer is {}, unlike {}", own,
                  has_changed ? "in the baseline" : fmt::format("{} of the {} rails", unlike, rails)),
      "set the link type in the adapter's firmware (for NVIDIA's adapters, LINK_TYPE_P1 with mlxconfig), and reboot");
  return false;
}

void judge_rate(Findings& out, std::span<const NodePort> ports, const NodePort& one) {
  const auto fastest = [&](std::string NodePort::*key) {
    const AdapterPort* best = one.port;
    for (const NodePort& other : ports) {
      if (other.*key == one.*key && other.port->bits_per_s > best->bits_per_s) best = other.port;
    }
    return best;
  };
  const About about = out.port(*one.adapter, *one.port);
  const std::string text = "the port runs at " + rate_words(*one.port);
  constexpr const char* kRemedy = "reseat or replace the cable, and check the speed that the switch's port allows";
  if (const AdapterPort* const like = fastest(&NodePort::kind); like != one.port && one.adapter->has_rdma)
    return out.error("port-rate", about, fmt::format("{}, but similar ports run at {}", text, rate_words(*like)),
                     kRemedy);
  if (one.in_baseline != nullptr && one.in_baseline->bits_per_s > one.port->bits_per_s) {
    return out.error("port-rate", about,
                     fmt::format("{}, but at {} in the baseline", text, rate_words(*one.in_baseline)), kRemedy);
  }
  if (is_fallback_mode(one.port->mode))
    return out.error("port-rate", about, text + ", which is the fallback mode of a faulty link", kRemedy);
  if (one.in_baseline != nullptr && one.in_baseline->bits_per_s == one.port->bits_per_s) return;
  // Cards of one model may serve different networks.
  if (const AdapterPort* const same_model = fastest(&NodePort::model); same_model != one.port) {
    out.warning("port-rate", about,
                fmt::format("{}, but another port of the same model runs at {}", text, rate_words(*same_model)),
                kRemedy);
  }
}

}  // namespace

void check_ports(Findings& out) {
  const std::vector<NodePort> ports = ports_of(out.node, out.baseline);
  if (ports.empty()) out.absent("there is no RDMA or fast Ethernet port");
  for (const NodePort& one : ports) {
    if (!judge_link_layer(out, ports, one)) continue;
    if (one.port->state && !one.port->is_up()) judge_down_port(out, ports, one);
    // A software device makes up its rate.
    if (one.port->bits_per_s && !one.adapter->pci.empty()) judge_rate(out, ports, one);
  }
}

}  // namespace rackgauge::node
