#include "transport/verbs/linked/port.h"

#include <fmt/format.h>

#include "inventory/sysfs.h"
#include "transport/verbs/driver.h"
#include "transport/verbs/linked/mlx5.h"
#include "transport/verbs/provider_rules.h"

namespace rackgauge::verbs {
namespace {

const char* remedy_for(const ibv_port_attr& port) {
  return port.state == IBV_PORT_INIT ? "the link is up, but no subnet manager has configured it; start one (opensm)"
                                     : "check the cable and the switch port, and that the interface is up ('ip link')";
}

}  // namespace

DeviceList::DeviceList(const std::string& device) {
  const Verbs& verbs = Verbs::load();
  int count = 0;
  list_ = {verbs.get_device_list(&count), verbs.free_device_list};
  if (!list_ || count == 0) {
    throw Error("there is no RDMA device",
                "load the adapter's driver and ib_uverbs, install ibverbs-providers, and see 'rdma link'");
  }
  std::vector<std::string> names;
  for (ibv_device* entry : std::span(list_.get(), count)) {
    if (names.emplace_back(entry->name) == device || device.empty()) entries_.push_back(entry);
  }
  if (!entries_.empty()) return;
  throw Error(fmt::format("there is no RDMA device '{}'", device),
              fmt::format("choose from {}", fmt::join(names, ", ")));
}

std::vector<Port> Port::all(const std::string& device) {
  const Verbs& verbs = Verbs::load();
  const DeviceList devices(device);
  std::vector<Port> ports;
  int error = ENODEV;
  for (ibv_device* entry : devices.entries()) {
    ibv_context* opened = verbs.open_device(entry);
    if (opened == nullptr) {
      error = errno;
      continue;
    }
    const std::shared_ptr<ibv_context> context(opened, verbs.close_device);
    ibv_device_attr limits{};
    if (const int status = verbs.query_device(opened, &limits); status != 0) error = status;
    for (unsigned number = 1; number <= limits.phys_port_cnt; ++number)
      ports.push_back({context, limits, static_cast<uint8_t>(number)});
  }
  if (!ports.empty()) return ports;
  throw Error("cannot open the RDMA device: " + errno_text(error), "check that you may open /dev/infiniband/uverbs*");
}

Port Port::open(const PortOffer& offer) {
  for (const Port& port : all(offer.device)) {
    if (port.number() == offer.number) return port;
  }
  throw Error(fmt::format("{} has no port {}", offer.device, offer.number), "'rackgauge doctor' lists the ports");
}

void Port::check_active() const {
  const ibv_port_attr port = attributes();
  if (port.state >= IBV_PORT_ACTIVE) return;
  throw Error(fmt::format("port {} of {} is {}", number_, device_, port.state == IBV_PORT_DOWN ? "down" : "not active"),
              remedy_for(port), ErrorCode::kUnreachable);
}

inventory::Entry Port::dma_function(const LinkSpec& spec) const {
  if (spec.options.has("data-direct")) return mlx5::data_direct_function(context(), spec.files);
  return inventory::Sysfs(spec.files).rdma_adapter(device_);
}

// The exported function fills the start of the structure, which is all that we read.
ibv_port_attr Port::attributes() const {
  ibv_port_attr port{};
  Verbs::load().query_port(context(), number_, reinterpret_cast<_compat_ibv_port_attr*>(&port));
  return port;
}

std::vector<Gid> Port::gids(const std::optional<Address>& control) const {
  std::vector<Gid> table;
  const int length = attributes().gid_tbl_len;
  for (int index = 0; index < length; ++index) {
    ibv_gid_entry entry{};
    if (Verbs::load().query_gid_ex(context(), number_, index, &entry, 0, sizeof entry) != 0) continue;
    Gid gid{.index = static_cast<uint32_t>(index),
            .type = static_cast<Gid::Type>(std::min<uint32_t>(entry.gid_type, IBV_GID_TYPE_ROCE_V2))};
    std::memcpy(&gid.address, entry.gid.raw, sizeof gid.address);
    const in6_addr ours = control ? control->as_ipv6() : in6_addr{};
    gid.carries_control = IN6_ARE_ADDR_EQUAL(&ours, &gid.address);
    if (entry.gid.global.interface_id != 0) table.push_back(gid);
  }
  return table;
}

// librdmacm chooses the partition by itself.
uint16_t Port::partition_key(const TransportOptions& options) const {
  const auto key_at = [&](uint64_t index) -> uint16_t {
    __be16 key = 0;
    if (Verbs::load().query_pkey(context(), number_, static_cast<int>(index), &key) != 0) return 0;
    return (be16toh(key) | kFullMember) == kFullMember ? 0 : be16toh(key);
  };
  if (options.has("rdma-cm")) return 0;
  const std::optional<uint64_t> index = options.number("pkey-index");
  if (const uint16_t key = key_at(index.value_or(0)); key != 0 || !index) return key;
  std::string choices;
  for (unsigned each = 0, length = attributes().pkey_tbl_len; each < length; ++each) {
    if (const uint16_t key = key_at(each); key != 0) choices += fmt::format(" {} ({:#06x})", each, key);
  }
  throw Error(fmt::format("{} has no partition key of index {}", device_, *index),
              spell_flags("choose --pkey-index from") + choices);
}

PortInfo Port::describe(const TransportOptions& options, const std::optional<Address>& control) const {
  const ibv_port_attr port = attributes();
  const uint32_t usual_mtu = default_mtu(mtu_bytes(port.active_mtu), limits_.vendor_id, limits_.vendor_part_id);
  PortInfo info{.device = device_,
                .ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET,
                .wants_gid = options.has("gid-index") || (port.flags & IBV_QPF_GRH_REQUIRED) != 0,
                .mtu = static_cast<uint32_t>(options.number("mtu").value_or(usual_mtu)),
                .gids = gids(control),
                .pkey = partition_key(options)};
  constexpr uint32_t kSoftRoceVendor = 0xffffff;
  info.soft_roce = limits().vendor_id == kSoftRoceVendor;
  if (info.mtu > mtu_bytes(port.active_mtu)) {
    throw Error(fmt::format("{} {} is over the {} of {}", flag("--mtu"), info.mtu, mtu_bytes(port.active_mtu), device_),
                "lower it, or raise the interface's MTU");
  }
  if (const std::optional<uint64_t> index = options.number("gid-index")) {
    std::string choices;
    for (const Gid& gid : info.gids) choices += fmt::format(" {} ({})", gid.index, gid.describe());
    std::erase_if(info.gids, [&](const Gid& gid) { return gid.index != *index; });
    if (info.gids.empty())
      throw Error(fmt::format("{} has no GID of index {}", device_, *index),
                  spell_flags("choose --gid-index from") + choices);
  }
  return info;
}

uint64_t Port::largest_message(const TransportOptions& options) const {
  return options.text("link-mode") == "ud" ? describe(options, std::nullopt).mtu : attributes().max_msg_sz;
}

uint64_t probe(const LinkSpec& spec) { return Port::choose(spec, std::nullopt).largest_message(spec.options); }

std::optional<int> numa_node(const LinkSpec& spec, const std::optional<Address>& control) {
  return inventory::Sysfs(spec.files).rdma_adapter(Port::choose(spec, control).device()).numa_node();
}

std::vector<HardwareNote> describe_hardware() {
  std::vector<HardwareNote> notes;
  for (const Port& port : Port::all()) {
    const std::string name = fmt::format("{} port {}", port.device(), port.number());
    if (const std::optional<Error> obstacle = port.obstacle()) {
      notes.push_back({name, obstacle->what(), obstacle->hint()});
      continue;
    }
    const ibv_port_attr attributes = port.attributes();
    std::string detail = fmt::format("{}, {}, MTU {}; up to {} queues of depth {}, {} reads at once; GIDs",
                                     Verbs::load().port_state_str(attributes.state),
                                     attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand",
                                     mtu_bytes(attributes.active_mtu), port.limits().max_qp, port.limits().max_qp_wr,
                                     port.limits().max_qp_rd_atom);
    for (const Gid& gid : port.gids(std::nullopt)) detail += fmt::format(" {} ({})", gid.index, gid.describe());
    notes.push_back({name, detail, port.is_active() ? "" : remedy_for(attributes)});
  }
  return notes;
}

}  // namespace rackgauge::verbs
