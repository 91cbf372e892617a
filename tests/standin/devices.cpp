// The library, its devices and their contexts.
#include <bit>
#include <cerrno>
#include <cstring>

#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

constexpr uint32_t kEids = 2;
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
  log(0, greeting.data());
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

Status urma_query_device(DeviceHandle* /*device*/, DeviceLimits* attributes) {
  auto* bytes = reinterpret_cast<std::byte*>(attributes);
  *attributes = {.features = DeviceLimits::kHasInlineCompletions,
                 .jetties = 4096,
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
  bytes[kAbi2606.port_count] = std::byte{1};
  std::memcpy(bytes + kAbi2606.port_count + 4, &port, sizeof port);
  return 0;
}

EidEntry* urma_get_eid_list(DeviceHandle* device, uint32_t* count) {
  *count = kEids;
  return new EidEntry[kEids]{{eid_of(device, 0), 0}, {eid_of(device, 1), 1}};
}

void urma_free_eid_list(EidEntry* list) { delete[] list; }

Context* urma_create_context(DeviceHandle* device, uint32_t eid_index) {
  if (eid_index >= kEids) return broken("a context needs an EID that the device has", EINVAL), nullptr;
  ++open_contexts;
  return new Context{device, eid_of(device, eid_index), std::string_view(device->name.data()).starts_with("bonding")};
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

Status urma_user_ctl(Context* context, Control* in, Control* /*out*/) {
  if (in->opcode != Control::kSetBonding || in->length != sizeof(Bonding) || !context->bonding_unset ||
      context->children > 0) {
    return broken("only a fresh context of a bonding device takes a bonding mode", EINVAL);
  }
  const auto* bonding = reinterpret_cast<const Bonding*>(in->address);  // NOLINT(performance-no-int-to-ptr)
  trace("bonding mode " + std::to_string(bonding->mode) + " level " + std::to_string(bonding->level));
  context->bonding_unset = false;
  return 0;
}

Status urma_get_tp_list(Context* context, PathQuery* query, uint32_t* count, uint64_t* handles) {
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
