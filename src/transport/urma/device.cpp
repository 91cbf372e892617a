#include "transport/urma/device.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <bit>
#include <random>

#include "transport/blob.h"

namespace rackgauge::urma {
namespace {

// The library fills in a structure that grows with each release; it had 496 bytes in 26.06.
constexpr size_t kAttributeBytes = 4096;
constexpr size_t kMostPorts = 8;
constexpr uint64_t kLargestRtpSend = 64 * kKiB;
constexpr uint64_t kLargestCtpSend = 4 * kKiB;
constexpr const char* kPortHint = "check the cable and the switch port, and see 'urma_admin show'";

template <typename T>
T read_at(std::span<const std::byte> bytes, size_t offset) {
  T value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

uint64_t mtu_bytes(const PortState& port) { return uint64_t{128} << std::min(port.mtu, 6U); }

bool writes_with_immediate(const rdma::QueueLayout& layout) {
  return layout.verb == rdma::Verb::kWrite && layout.immediate;
}

struct PathInfo {
  uint64_t handle = 0;
  uint32_t psn = 0;
  RACKGAUGE_FIELDS(handle, psn)
};

NetAddress parse_address(const std::string& text) {
  NetAddress address{};
  address.family = text.find(':') == std::string::npos ? AF_INET : AF_INET6;
  inet_pton(address.family, text.c_str(), address.ip.data());
  return address;
}

// In a path an IPv4 address takes the last four bytes, after zeros.
std::array<uint8_t, 16> as_path_address(NetAddress address) {
  if (address.family == AF_INET) std::rotate(address.ip.begin(), address.ip.begin() + 4, address.ip.end());
  return address.ip;
}

void route_over_ethernet(const Library& urma, Context* context, const TransportOptions& options, uint64_t handle) {
  if (urma.get_smac == nullptr || urma.get_dmac == nullptr) {
    throw Error(spell_flags("this liburma cannot look up Ethernet addresses, which --uboe needs"),
                "use UMDK 26.06 or later");
  }
  const NetAddress source = parse_address(options.text("source-ip"));
  const NetAddress destination = parse_address(options.text("dest-ip"));
  Mac source_mac{};
  check(urma.get_smac(context, source_mac.data()), "cannot find this end's Ethernet address");
  Mac destination_mac = source_mac;
  if (source.ip != destination.ip) {
    check(urma.get_dmac(context, &destination, destination_mac.data()),
          "cannot find the Ethernet address of " + options.text("dest-ip"));
  }
  const PathAttributes values{
      .source_ip = as_path_address(source),
      .destination_ip = as_path_address(destination),
      .source_mac = source_mac,
      .destination_mac = destination_mac,
      .bits = static_cast<uint32_t>(options.number("vlan").value_or(0) |
                                    (options.has("vlan") ? PathAttributes::kHasVlan : 0) |
                                    options.number("dscp").value_or(0) << PathAttributes::kDscpShift |
                                    options.number("service-level").value_or(0) << PathAttributes::kServiceLevelShift)};
  const uint32_t members =
      PathAttributes::kEthernetMembers | (options.has("service-level") ? PathAttributes::kServiceLevelMember : 0);
  check(urma.set_tp_attr(context, handle, std::popcount(members), members, &values),
        "cannot route the path over Ethernet");
}

}  // namespace

Mode chosen_mode(const TransportOptions& options) {
  const std::string mode = options.text("link-mode");
  if (mode == "um") return Mode::kUm;
  return mode == "rc" ? Mode::kRc : Mode::kRm;
}

Order chosen_order(const TransportOptions& options) {
  constexpr auto kOrders = std::to_array<Named<Order>>(
      {{"target", Order::kTarget}, {"initiator", Order::kInitiator}, {"layer", Order::kLayer}, {"none", Order::kNone}});
  return options.has("order-type") ? find_named(kOrders, options.text("order-type")).value : Order::kByMode;
}

PathType chosen_path_type(const TransportOptions& options) {
  if (options.has("ctp")) return PathType::kCtp;
  return chosen_mode(options) == Mode::kUm ? PathType::kUtp : PathType::kRtp;
}

std::string format_eid(const Eid& eid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, eid.data(), text.data(), text.size());
}

std::optional<Eid> parse_eid(const std::string& text) {
  Eid eid{};
  const std::string as_ipv6 = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  return inet_pton(AF_INET6, as_ipv6.c_str(), eid.data()) == 1 ? std::optional(eid) : std::nullopt;
}

Device::Device(std::shared_ptr<const Library> library, DeviceHandle* handle)
    : library_(std::move(library)), handle_(handle), limits_(read_at<DeviceLimits>(attributes(), 0)) {}

Device Device::choose(const LinkSpec& spec) {
  const std::shared_ptr<const Library> library = Library::load();
  if (spec.options.has("library-log")) library->log_to_standard_error();
  const std::vector<DeviceHandle*> handles = library->devices();
  std::vector<std::string> names;
  for (DeviceHandle* handle : handles) {
    if (names.emplace_back(handle->name.data()) == (spec.device.empty() ? spec.preferred_device : spec.device)) {
      return {library, handle};
    }
  }
  if (!spec.device.empty()) {
    throw Error(fmt::format("there is no URMA device '{}'", spec.device),
                fmt::format("choose from {}", fmt::join(names, ", ")));
  }
  // A raw device's EID may reach only the neighbour that is cabled to its port.
  for (const bool bond : {suits_a_bond(spec.options), false}) {
    for (DeviceHandle* handle : handles) {
      if (inventory::is_ub_bond(handle->name.data()) != bond) continue;
      if (Device device(library, handle); !device.is_down()) return device;
    }
  }
  return {library, handles.front()};
}

std::vector<std::byte> Device::attributes() const {
  std::vector<std::byte> bytes(kAttributeBytes);
  const Status status = library_->query_device(handle_, reinterpret_cast<DeviceLimits*>(bytes.data()));
  if (status != 0)
    throw status_error("cannot query " + name(), status, "check that you may open /dev/uburma/" + name());
  return bytes;
}

std::vector<EidEntry> Device::eids() const {
  uint32_t count = 0;
  EidEntry* list = library_->get_eid_list(handle_, &count);
  if (list == nullptr) return {};
  std::vector<EidEntry> entries(list, list + count);
  library_->free_eid_list(list);
  return entries;
}

std::optional<Bonding> Device::bonding(const TransportOptions& options) const {
  return is_bonding() ? std::optional(choose_bonding(options, library_->is_before_2606())) : std::nullopt;
}

PathType Device::path_type(const TransportOptions& options) const {
  const std::optional<Bonding> bond = bonding(options);
  return bond && bond->level == BondLevel::kIoDie ? PathType::kCtp : chosen_path_type(options);
}

std::vector<PortState> Device::ports() const {
  const size_t offset = library_->abi().port_count;
  if (offset == 0) return {};
  const std::vector<std::byte> bytes = attributes();
  std::vector<PortState> ports(std::min<size_t>(read_at<uint8_t>(bytes, offset), kMostPorts));
  for (size_t index = 0; index < ports.size(); ++index) {
    ports[index] = read_at<PortState>(bytes, offset + 4 + index * sizeof(PortState));
  }
  return ports;
}

// A state of 0 is "not reported", and a bonding device has no ports of its own.
bool Device::is_down() const {
  const std::vector<PortState> all = ports();
  return !is_bonding() && !all.empty() &&
         std::ranges::all_of(all, [](const PortState& port) { return port.state != 0 && port.state < kPortActive; });
}

std::optional<uint64_t> Device::smallest_mtu() const {
  std::optional<uint64_t> smallest;
  for (const PortState& port : ports()) {
    if (port.state >= kPortActive && port.mtu != 0) smallest = std::min(mtu_bytes(port), smallest.value_or(UINT64_MAX));
  }
  return smallest;
}

uint64_t Device::largest_message(const LinkSpec& spec) const {
  const auto or_any = [](uint64_t limit) { return limit == 0 ? UINT64_MAX : limit; };
  const rdma::Verb verb = rdma::QueueLayout(spec, Role::kInitiator).verb;
  if (verb == rdma::Verb::kRead) return or_any(limits_.read_bytes);
  if (verb != rdma::Verb::kSend) return or_any(limits_.write_bytes);
  uint64_t largest = std::min(or_any(limits_.message_bytes),
                              path_type(spec.options) == PathType::kCtp ? kLargestCtpSend : kLargestRtpSend);
  for (const PortState& port : ports()) {
    if (chosen_mode(spec.options) == Mode::kUm && port.mtu != 0) largest = std::min(largest, mtu_bytes(port));
  }
  return largest;
}

uint32_t Device::max_sge(const rdma::QueueLayout& layout) const {
  if (is_ub() && layout.verb == rdma::Verb::kRead) return std::min(limits_.max_send_sge, kMaxReadSge);
  if (is_ub() && writes_with_immediate(layout)) return std::min(limits_.max_send_sge, kMaxWriteImmediateSge);
  return limits_.max_send_sge;
}

uint32_t Device::max_inline(const rdma::QueueLayout& layout) const {
  if (is_ub() && writes_with_immediate(layout)) return std::min(limits_.inline_bytes, kMaxWriteImmediateInline);
  return limits_.inline_bytes;
}

// A device lists the priorities of RTP and of CTP; unreliable traffic goes with RTP's.
uint8_t Device::priority_for(const TransportOptions& options) const {
  const std::optional<uint64_t> given = options.number("priority");
  const size_t table = library_->abi().priority_table;
  const uint32_t wanted = 1U << static_cast<uint32_t>(options.has("ctp") ? PathType::kCtp : PathType::kRtp);
  const std::vector<std::byte> bytes = attributes();
  std::vector<uint64_t> suitable;
  for (uint64_t priority = 0; table != 0 && priority <= kHighestPriority; ++priority) {
    const auto entry = read_at<PriorityEntry>(bytes, table + priority * sizeof(PriorityEntry));
    if (entry.path_types == wanted) suitable.push_back(priority);
  }
  if (suitable.empty()) return given.value_or(table == 0 ? kHighestPriority : 0);
  if (given && std::ranges::count(suitable, *given) == 0) {
    throw Error(fmt::format("{} does not list {} {} for {}", name(), flag("--priority"), *given,
                            options.has("ctp") ? "CTP" : "RTP"),
                fmt::format("choose from {}", fmt::join(suitable, ", ")));
  }
  return given.value_or(suitable.front());
}

void Device::check_usable(const LinkSpec& spec) const {
  const TransportOptions& options = spec.options;
  if (is_down()) throw Error(fmt::format("every port of {} is down", name()), kPortHint, ErrorCode::kUnreachable);
  const uint64_t index = options.number("eid-index").value_or(0);
  const std::vector<EidEntry> table = eids();
  if (std::ranges::count(table, index, &EidEntry::index) == 0) {
    std::string choices;
    for (const EidEntry& entry : table) choices += fmt::format(" {} ({})", entry.index, format_eid(entry.eid));
    throw Error(
        fmt::format("{} has no EID of index {}", name(), index),
        table.empty() ? "give it one; see 'urma_admin show'" : spell_flags("choose --eid-index from") + choices);
  }
  const auto lacks = [&](std::string_view what) {
    return Error(fmt::format("{} {}", name(), what), "change that flag or the device");
  };
  if (limits_.modes != 0 && (limits_.modes & static_cast<uint32_t>(chosen_mode(options))) == 0) {
    throw lacks(spell_flags("does not have --link-mode ") + options.text("link-mode", "rm"));
  }
  if (options.has("inline-completions") && (limits_.features & DeviceLimits::kHasInlineCompletions) == 0) {
    throw lacks(spell_flags("does not have --inline-completions"));
  }
  if (!is_bonding() && (options.has("bond-mode") || options.has("bond-level"))) {
    throw lacks(spell_flags("is not a bonding device, so --bond-mode and --bond-level have no effect"));
  }
  if (is_bonding() && (options.has("tp-aware") || options.has("uboe"))) {
    throw lacks(spell_flags("chooses its own transport paths, so it takes neither --tp-aware nor --uboe"));
  }
}

Owned<Context> Device::open(const LinkSpec& spec) const {
  check_usable(spec);
  const TransportOptions& options = spec.options;
  Owned<Context> context = own("cannot open " + name(), library_->delete_context, [&] {
    return library_->create_context(handle_, options.number("eid-index").value_or(0));
  });
  if (const std::optional<Bonding> bond = bonding(options)) set_bonding(*library_, context.get(), *bond);
  return context;
}

std::vector<HardwareNote> describe_hardware() {
  const std::shared_ptr<const Library> library = Library::load();
  const std::string& doubt = library->abi_doubt();
  std::vector<HardwareNote> notes = {
      {"liburma",
       fmt::format("{}layout of {}{}{}", library->is_stand_in() ? "the stand-in, which simulates; " : "",
                   library->abi().name, doubt.empty() ? "" : "; ", doubt),
       doubt.empty() ? "" : kRebuildHint}};
  for (DeviceHandle* handle : library->devices()) {
    const Device device(library, handle);
    std::string detail = device.is_bonding() ? "a bond, which is the default; " : "";
    unsigned number = 0;
    for (const PortState& port : device.ports()) {
      detail += fmt::format("port {} {}, MTU {}; ", number++, port.state >= kPortActive ? "active" : "not active",
                            mtu_bytes(port));
    }
    const DeviceLimits& limits = device.limits();
    detail += fmt::format("{}; up to {} jetties of depth {}, {} B inline", counted(device.eids().size(), "EID"),
                          limits.jetties, limits.send_depth, limits.inline_bytes);
    notes.push_back({device.name(), detail, device.is_down() ? kPortHint : ""});
  }
  return notes;
}

ActivePath agree_on_path(const Library& urma, Context* context, const TransportOptions& options, const Eid& local,
                         const Eid& remote, Peer& peer) {
  const PathType type = chosen_path_type(options);
  PathQuery query{.flags = std::array{PathQuery::kRtp, PathQuery::kCtp, PathQuery::kUtp}[static_cast<size_t>(type)] |
                           (options.has("uboe") ? PathQuery::kOverEthernet : 0),
                  .mode = chosen_mode(options),
                  .local = local,
                  .remote = remote};
  ActivePath path{.send_sequence = std::random_device()() & 0xffffff};
  uint32_t count = 1;
  check(urma.get_tp_list(context, &query, &count, &path.handle), "cannot get a transport path");
  if (count != 1) throw Error("there is no transport path to " + format_eid(remote), kLogHint, ErrorCode::kUnreachable);
  if (options.has("uboe")) route_over_ethernet(urma, context, options, path.handle);

  const auto theirs = from_blob<PathInfo>(peer.exchange(to_json(PathInfo{path.handle, path.send_sequence})));
  // Only RTP's paths have a state that the two ends share.
  if (type == PathType::kRtp) {
    path.peer_handle = theirs.handle;
    path.receive_sequence = theirs.psn;
  }
  return path;
}

}  // namespace rackgauge::urma
