// The library, its devices and their contexts.
#include <syslog.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <numeric>

#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

constexpr uint32_t kMostQueues = 4096;
constexpr uint32_t kPortDown = 1;

bool initialised = false;
std::vector<DeviceHandle> devices;
std::atomic<int> open_contexts = 0;

// fd00::1 and fd00::2 for the first device, fd00::101 and fd00::102 for the next.
Eid eid_of(const DeviceHandle* device, uint32_t index) {
  Eid eid = {0xfd};
  eid[14] = device - devices.data();
  eid[15] = index + 1;
  return eid;
}

bool is_bond(const DeviceHandle* device) { return std::string_view(device->name.data()).starts_with("bonding"); }
uint32_t eid_count(const DeviceHandle* device) { return is_bond(device) ? 1 : 2; }

// urma_perftest calls nothing in a provider's table. It only asks whether import_jetty_ex is there, which a bond lacks.
const void* provider_functions(const DeviceHandle* device) {
  struct Table {
    std::array<void*, 67> earlier;
    decltype(&urma_import_jetty_ex) import_jetty_ex;
  };
  static constexpr Table kOfBond{};
  static constexpr Table kOfUdma{.import_jetty_ex = urma_import_jetty_ex};
  return is_bond(device) ? &kOfBond : &kOfUdma;
}

// NOLINTBEGIN(performance-no-int-to-ptr): the API passes addresses as numbers.
Status set_bonding(Context& context, const Control& in) {
  if (in.length != sizeof(Bonding) || context.children > 0)
    return -broken("a bonding mode is set before anything is made in the context", EINVAL);
  const auto* bonding = reinterpret_cast<const Bonding*>(in.address);
  trace("bonding mode " + std::to_string(static_cast<int>(bonding->mode)) + " level " +
        std::to_string(static_cast<int>(bonding->level)));
  context.bond_mode = bonding->mode;
  return 0;
}

Status query_ports(const Context& context, const Control& in, const Control& out) {
  if (in.length != sizeof(BondPortQuery) || reinterpret_cast<const BondPortQuery*>(in.address)->queue == nullptr ||
      out.length < sizeof(BondPorts)) {
    return -broken("a bond is asked for the ports of a queue, with room for the answer", EINVAL);
  }
  auto* ports = reinterpret_cast<BondPorts*>(out.address);
  *ports = {.enabled_count = context.ports(), .active_count = context.ports()};
  std::iota(ports->active.begin(), ports->active.begin() + context.ports(), 0);
  ports->enabled = ports->active;
  return 0;
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

extern "C" {

// The program looks for this, to flag its results as simulated.
void rackgauge_stand_in() {}

Status urma_init(InitOptions* /*options*/) {
  if (initialised) return broken("urma_init is called once", EEXIST);
  read_settings();
  if (settings.no_provider) return kGeneralFailure;
  devices.assign(settings.devices.size(), {});
  for (size_t index = 0; index < devices.size(); ++index) settings.devices[index].copy(devices[index].name.data(), 63);
  initialised = true;
  return 0;
}

Status urma_uninit() {
  if (open_contexts > 0) return broken("contexts are deleted before urma_uninit", EAGAIN);
  initialised = false;
  trace("uninit");
  return 0;
}

Status urma_register_log_func(void (*log)(int level, char* message)) {
  std::string greeting = "this is the stand-in";
  logger = log;
  log(LOG_INFO, greeting.data());
  return 0;
}

DeviceHandle** urma_get_device_list(int* count) {
  if (!initialised) broken("urma_init comes first", EINVAL);
  *count = static_cast<int>(devices.size());
  errno = ENODEV;
  if (devices.empty()) return nullptr;
  auto** list = new DeviceHandle*[devices.size()];
  for (size_t index = 0; index < devices.size(); ++index) list[index] = &devices[index];
  return list;
}

void urma_free_device_list(DeviceHandle** list) { delete[] list; }

DeviceHandle* urma_get_device_by_name(const char* name) {
  const auto found = std::ranges::find_if(
      devices, [&](const DeviceHandle& device) { return std::strcmp(device.name.data(), name) == 0; });
  return found == devices.end() ? nullptr : &*found;
}

Status urma_query_device(DeviceHandle* device, DeviceLimits* attributes) {
  auto* bytes = reinterpret_cast<std::byte*>(attributes);
  *attributes = {.features = DeviceLimits::kHasInlineCompletions,
                 .queue_counts = {kMostQueues, kMostQueues, kMostQueues},
                 .jetties = kMostQueues,
                 .completion_depth = kDeepestCompletionQueue,
                 .send_depth = kDeepestQueue,
                 .receive_depth = kDeepestQueue,
                 .inline_bytes = kMostInline,
                 .max_send_sge = kMaxSge,
                 .max_remote_sge = 1,
                 .receive_pieces = 1,
                 .message_bytes = kLargestSend,
                 .read_bytes = 256 << 20,
                 .write_bytes = 256 << 20,
                 .modes = 7};
  for (uint32_t priority = 0; priority <= kHighestPriority; ++priority) {
    const PriorityEntry entry{priority, priority < kFirstCtpPriority ? 1U : 2U};
    std::memcpy(bytes + kAbi2606.priority_table + priority * sizeof entry, &entry, sizeof entry);
  }
  const PortState port{.state = settings.port_down ? kPortDown : kPortActive, .mtu = 5};
  bytes[kAbi2606.port_count] = is_bond(device) ? std::byte{0} : std::byte{1};
  std::memcpy(bytes + kAbi2606.port_count + 4, &port, sizeof port);
  return 0;
}

EidEntry* urma_get_eid_list(DeviceHandle* device, uint32_t* count) {
  *count = eid_count(device);
  return new EidEntry[2]{{eid_of(device, 0), 0}, {eid_of(device, 1), 1}};
}

void urma_free_eid_list(EidEntry* list) { delete[] list; }

Context* urma_create_context(DeviceHandle* device, uint32_t eid_index) {
  if (eid_index >= eid_count(device)) return broken("a context needs an EID that the device has", EINVAL), nullptr;
  ++open_contexts;
  return new Context{.device = device,
                     .provider_functions = provider_functions(device),
                     .eid = eid_of(device, eid_index),
                     .is_bond = is_bond(device)};
}

Status urma_delete_context(Context* context) {
  if (context->children > 0) return broken("a context outlives what was made in it", EAGAIN);
  delete context;
  --open_contexts;
  return 0;
}

Status urma_set_context_opt(Context* /*context*/, uint32_t /*option*/, const void* /*value*/, size_t /*length*/) {
  return broken("26.06 sets the bonding mode with urma_user_ctl", EINVAL);
}

Status urma_user_ctl(Context* context, Control* in, Control* out) {
  if (context->is_bond && in->opcode == Control::kSetBonding) return set_bonding(*context, *in);
  if (context->is_bond && in->opcode == Control::kQueryPorts) return query_ports(*context, *in, *out);
  return -broken("only a bond takes controls, and only for its mode and its ports", EINVAL);
}

Status urma_get_tp_list(Context* context, PathQuery* query, uint32_t* count, uint64_t* handles) {
  if (context->is_bond) return broken("a bond does not show its transport paths", EINVAL);
  if (*count == 0 || query->local != context->eid || std::popcount(query->flags & 7) != 1) {
    return broken("a path has one type, and starts at the context's EID", EINVAL);
  }
  *count = 1;
  *handles = 0x100 | query->flags;
  return 0;
}

Status urma_set_tp_attr(const Context* /*context*/, uint64_t handle, uint8_t count, uint32_t members,
                        const PathAttributes* values) {
  if ((handle & PathQuery::kOverEthernet) == 0 || std::popcount(members) != count) {
    return broken("addresses go on a path over Ethernet, with a count that matches the mask", EINVAL);
  }
  trace("path from ." + std::to_string(values->source_ip.back()) + " to ." +
        std::to_string(values->destination_ip.back()) + " mac " + std::to_string(values->destination_mac.back()) +
        " bits " + std::to_string(values->bits));
  return 0;
}

Status urma_get_smac(const Context* /*context*/, uint8_t* mac) {
  std::memset(mac, 2, sizeof(Mac));
  return 0;
}

Status urma_get_dmac(const Context* /*context*/, const NetAddress* address, uint8_t* mac) {
  std::memset(mac, address->ip[3], sizeof(Mac));
  return 0;
}
}

}  // namespace rackgauge::urma
