// Reads the RDMA adapters, and the interfaces of fast Ethernet adapters that have no RDMA.
#include <net/if.h>

#include "check/node/registry.h"
#include "inventory/dcb.h"
#include "inventory/port.h"
#include "inventory/sysfs.h"

namespace rackgauge::node {
namespace {

constexpr auto kPortCounters =
    std::to_array<const char*>({"link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors",
                                "local_link_integrity_errors", "excessive_buffer_overrun_errors"});
constexpr unsigned kPriorities = 8;
constexpr double kPhysicalLinkUp = 5;
// Above any port's rate, and far below what overflows.
constexpr double kMostGigabits = 1e6;

// A driver that cannot count something fails the read, or writes "N/A (no PMA)".
void read_counter(Reader& in, const std::string& path, const std::string& name, Counters& counters) {
  const std::optional<std::string> text = in.text_if_any(path);
  if (!text || text->starts_with("N/A")) return;
  const std::optional<uint64_t> count = parse_number<uint64_t>(*text);
  count ? void(counters[name] = *count) : in.damaged(path, *text);
}

bool has_counted(Reader& in, const std::string& path) {
  return parse_number<uint64_t>(in.text_if_any(path).value_or("")) > 0U;
}

// ECN works on a priority only where the port both sends congestion notifications and reacts to them.
std::optional<unsigned> read_ecn(Reader& in, const std::string& interface_folder) {
  if (!in.exists(interface_folder + "ecn/roce_np/enable")) return std::nullopt;
  unsigned enabled = 0;
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    const auto read = [&](const char* role) {
      return in.count(fmt::format("{}ecn/roce_{}/enable/{}", interface_folder, role, priority));
    };
    const std::optional<uint64_t> notifies = read("np");
    const std::optional<uint64_t> reacts = read("rp");
    if (!notifies || !reacts) return std::nullopt;
    if (*notifies != 0 && *reacts != 0) enabled |= 1U << priority;
  }
  return enabled;
}

void read_interface_of(Reader& in, const std::vector<std::string>& subjects, AdapterPort& port) {
  const std::string folder = fmt::format("{}class/net/{}/", in.sys, port.interface);
  in.purpose({"ethernet"}, subjects);
  port.mtu_bytes = in.count(folder + "mtu");
  if (port.link_layer != "Ethernet") return;
  port.ecn_priorities = read_ecn(in, folder);
  if (!in.known.is_copy) {
    in.step("the PFC setting of " + port.interface, in.file_timeout(),
            [&] { port.pfc_priorities = inventory::pfc_priorities(port.interface); });
  }
  in.purpose({"port-errors"}, subjects);
  read_counter(in, folder + "carrier_down_count", "carrier_down_count", port.errors);
  read_counter(in, folder + "statistics/rx_crc_errors", "rx_crc_errors", port.errors);
  port.has_carried_traffic |= has_counted(in, folder + "statistics/rx_packets");
}

// Only RoCE's GIDs name an interface. IPoIB's is on the same PCI function, where dev_port counts from 0.
std::string interface_of(Reader& in, const std::string& adapter_folder, const AdapterPort& port) {
  std::string roce =
      in.text_if_any(fmt::format("{}ports/{}/gid_attrs/ndevs/0", adapter_folder, port.number)).value_or("");
  if (!roce.empty()) return roce;
  for (const std::string& name : in.names_in(adapter_folder + "device/net/")) {
    if (in.count(fmt::format("{}device/net/{}/dev_port", adapter_folder, name)).value_or(0) + 1 == port.number)
      return name;
  }
  return {};
}

// From "400 Gb/sec (4X NDR)".
void read_rate(Reader& in, const std::string& path, AdapterPort& port) {
  const std::optional<std::string> text = in.required_text(path);
  if (!text) return;
  const double gigabits = inventory::leading_number(*text);
  const bool is_plausible = gigabits > 0 && gigabits < kMostGigabits;
  if (!is_plausible || text->find(" Gb/sec") == std::string::npos) return in.damaged(path, *text);
  port.bits_per_s = static_cast<uint64_t>(gigabits * 1e9);
  if (const size_t open = text->find('('); open != std::string::npos && port.link_layer == "InfiniBand")
    port.mode = text->substr(open + 1, text->find(')', open) - open - 1);
}

AdapterPort read_port(Reader& in, const Adapter& adapter, const std::string& adapter_folder, unsigned number) {
  const std::string folder = fmt::format("{}ports/{}/", adapter_folder, number);
  const std::vector<std::string> subjects = About{"", {adapter.name}}.with({adapter.pci}).subjects;
  in.purpose({"ports"}, subjects);
  AdapterPort port{.number = number};
  if (const std::optional<std::string> layer = in.text(folder + "link_layer")) {
    const bool is_known = layer == "InfiniBand" || layer == "Ethernet" || layer == "Unknown";
    is_known ? void(port.link_layer = *layer) : in.damaged(folder + "link_layer", *layer);
  }
  if (const std::optional<std::string> state = in.required_text(folder + "state")) {
    if (state->size() > 2 && state->front() >= '0' && state->front() <= '5' && (*state)[1] == ':') {
      const std::string physical = in.text(folder + "phys_state").value_or("");
      port.state = inventory::rdma_port_state(*state, physical, port.link_layer);
      // The logical state stays active while the link tries to recover. A driver without physical states gives 0.
      const double phase = inventory::leading_number(physical);
      if (port.is_up() && phase > 0 && phase != kPhysicalLinkUp) port.state = PortState::kNoLink;
    } else {
      in.damaged(folder + "state", *state);
    }
  }
  // The rate of a port that is down is a placeholder, or fails.
  if (port.is_up()) read_rate(in, folder + "rate", port);
  port.interface = interface_of(in, adapter_folder, port);
  in.purpose({"port-errors"}, subjects);
  for (const char* name : kPortCounters) read_counter(in, folder + "counters/" + name, name, port.errors);
  read_counter(in, folder + "hw_counters/rx_icrc_encapsulated", "rx_icrc_encapsulated", port.errors);
  port.has_carried_traffic = has_counted(in, folder + "counters/port_rcv_packets");
  if (!port.interface.empty()) read_interface_of(in, subjects, port);
  return port;
}

std::optional<Adapter> read_rdma_adapter(Reader& in, const std::string& name) {
  const std::string folder = fmt::format("{}class/infiniband/{}/", in.sys, name);
  in.purpose({"devices"}, {name});
  // An adapter that has just been removed may still be listed.
  if (!in.exists(folder)) return std::nullopt;
  Adapter adapter{.name = name};
  // Soft-RoCE has a `parent`, and may link to the hardware of that interface.
  if (!in.exists(folder + "parent")) {
    // Virtual functions and subfunctions are their guests' affair.
    if (in.exists(folder + "device/physfn") || in.exists(folder + "device/sfnum")) return std::nullopt;
    for (const std::string step : in.real_path(in.exists(folder + "device") ? folder + "device" : folder)) {
      if (inventory::is_pci_address(step)) adapter.pci = step;
    }
  }
  const std::vector<std::string> subjects = About{"", {name}}.with({adapter.pci}).subjects;
  in.purpose({"firmware"}, subjects);
  adapter.board_id = in.text(folder + "board_id").value_or("");
  adapter.firmware = in.text(folder + "fw_ver").value_or("");
  adapter.guid = in.text_if_any(folder + "node_guid").value_or("");
  in.purpose({"ports"}, subjects);
  for (const std::string& number : in.names_in(folder + "ports/")) {
    if (const auto port = parse_number<unsigned>(number))
      adapter.ports.push_back(read_port(in, adapter, folder, *port));
  }
  in.purpose({"ports"}, subjects);
  if (adapter.ports.empty())
    in.cannot_read(folder + "ports/", "lists no port", "see dmesg, and reload the adapter's driver");
  return adapter;
}

Adapter read_ethernet_adapter(Reader& in, const std::string& address, const std::string& name) {
  const std::string folder = fmt::format("{}bus/pci/devices/{}/net/{}/", in.sys, address, name);
  in.purpose({"ports"}, {name, address});
  AdapterPort port{.link_layer = "Ethernet", .interface = name};
  if (const std::optional<std::string> state = in.required_text(folder + "operstate")) {
    const bool is_enabled = (in.count(folder + "flags").value_or(IFF_UP) & IFF_UP) != 0;
    // A driver that does not track the state says "unknown" while it works.
    const bool is_up = state == "up" || state == "unknown";
    port.state = is_up ? PortState::kUp : is_enabled ? PortState::kNoLink : PortState::kDisabled;
  }
  const double megabits = inventory::link_megabits(in.text_if_any(folder + "speed").value_or("")).value_or(0);
  if (port.is_up() && megabits > 0 && megabits < kMostGigabits * 1e3)
    port.bits_per_s = static_cast<uint64_t>(megabits * 1e6);
  if (in.exists(folder + "bonding_slave")) port.bond = in.link_name(folder + "master");
  read_interface_of(in, {name, address}, port);
  return {.name = name, .pci = address, .has_rdma = false, .ports = {std::move(port)}};
}

}  // namespace

std::vector<Adapter> probe_adapters(Reader& in) {
  std::vector<Adapter> adapters;
  for (const std::string& name : in.names_in(in.sys + "class/infiniband/")) {
    if (std::optional<Adapter> adapter = read_rdma_adapter(in, name)) adapters.push_back(std::move(*adapter));
  }
  for (const PciFunction& function : in.known.pci) {
    // A bonded RDMA device, such as mlx5_bond_0, stays active while either member is up, so each is read too.
    const auto shows_its_link = [&](const Adapter& one) {
      return one.pci == function.pci && one.name.find("bond") == std::string::npos;
    };
    if (function.role != PciRole::kAdapter || std::ranges::any_of(adapters, shows_its_link)) continue;
    in.purpose({"ports"}, {function.pci});
    for (const std::string& name : in.names_in(fmt::format("{}bus/pci/devices/{}/net/", in.sys, function.pci)))
      adapters.push_back(read_ethernet_adapter(in, function.pci, name));
  }
  // mlx5_10 comes after mlx5_9.
  std::ranges::stable_sort(adapters, {}, [](const Adapter& one) { return std::pair(!one.has_rdma, one.name.size()); });
  return adapters;
}

}  // namespace rackgauge::node
