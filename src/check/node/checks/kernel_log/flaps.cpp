// Adapters whose links the log shows going down again and again.
#include "check/node/checks/kernel_log/parts.h"

namespace rackgauge::node {
namespace {

constexpr uint64_t kLossesOfAFlappingLink = 5;

// A message that gives an address goes by that alone, since a container's interface may have the name of the host's.
bool is_loss_of(const KernelEvent& event, const Adapter& adapter) {
  if (!event.pci.empty()) return event.pci == adapter.pci;
  return event.interface == adapter.name ||
         std::ranges::count(adapter.ports, event.interface, &AdapterPort::interface) > 0;
}

// IPoIB's interfaces are "ib0", "ibp26s0" and the like.
bool is_ipoib_name(std::string_view name) {
  return name.size() > 2 && name.starts_with("ib") &&
         std::string_view("0123456789posP").find(name[2]) != std::string_view::npos;
}

// mlx5 logs "Link down" each time that a port without a cable is turned on.
bool is_unused(const Adapter& adapter) {
  return !adapter.ports.empty() && std::ranges::all_of(adapter.ports, [](const AdapterPort& port) {
    return port.link_layer == "Ethernet" && port.state && !port.is_up() && !port.has_carried_traffic;
  });
}

std::optional<About> owner_of_link(const Findings& out, const KernelEvent& event) {
  bool has_unnamed_ipoib = false;
  for (const Adapter& adapter : out.node.adapters) {
    if (adapter.pci.empty()) continue;
    if (is_loss_of(event, adapter)) return is_unused(adapter) ? std::nullopt : std::optional(out.adapter(adapter));
    for (const AdapterPort& port : adapter.ports)
      has_unnamed_ipoib |= port.link_layer == "InfiniBand" && port.interface.empty();
  }
  const PciFunction* const function = out.node.function(event.pci);
  if (function != nullptr && function->role == PciRole::kAdapter) return out.function(event.pci);
  // A copy of /sys may lack the interfaces, and so not say whose this one is.
  if (has_unnamed_ipoib && event.pci.empty() && is_ipoib_name(event.interface))
    return About{event.interface, {event.interface}};
  return std::nullopt;
}

}  // namespace

void judge_logged_flaps(Findings& out, const KernelLog& log) {
  const auto losses = [](const KernelEvent& event) {
    return std::pair(event.count_in_last_day.value_or(event.count), event.count);
  };
  // The driver, the RDMA core and systemd-networkd may each log the same loss, so the largest count stands.
  std::map<std::string, std::pair<About, const KernelEvent*>> links;
  for (const KernelEvent& event : log.events) {
    if (event.topic != LogTopic::kLinkLoss || event.count < kLossesOfAFlappingLink) continue;
    const std::optional<About> owner = owner_of_link(out, event);
    if (!owner) continue;
    auto& [about, most] = links.try_emplace(owner->label, *owner, &event).first->second;
    about = about.with({event.interface});
    if (losses(event) > losses(*most)) most = &event;
  }
  for (const auto& [label, link] : links) {
    const auto& [about, event] = link;
    std::string text = "the log shows the link going down " + how_often_logged(*event);
    if (event->count_in_last_day) text += fmt::format("; {} of those in the last 24 h", *event->count_in_last_day);
    const std::string remedy = "clean and reseat the cable at both ends, or replace the cable or the transceiver";
    losses(*event).first >= kLossesOfAFlappingLink
        ? out.error("flapping", about, text, remedy)
        : out.warning("flapping", about, text, "if the link keeps going down, " + remedy);
  }
}

}  // namespace rackgauge::node
