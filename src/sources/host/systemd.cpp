// The states of systemd's units, asked over D-Bus.
#include "base/environment.h"
#include "base/shared_library.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr Nanos kSystemdTimeout = 5 * kSecond;
constexpr const char* kSystemdName = "org.freedesktop.systemd1";

constexpr std::array kUnitStates = {"activating", "active", "deactivating", "failed", "inactive"};
// node_exporter's default, which leaves out the kinds that come and go in great numbers.
constexpr std::string_view kUnitKindsLeftOut = "automount,device,mount,scope,slice";

struct UnitProperty {
  std::string_view kind;
  const char* interface;
  const char* name;
  MetricFamily family;
  bool is_time = false;  // Microseconds in 64 bits. The others have 32.
};

constexpr const char* kServiceInterface = "org.freedesktop.systemd1.Service";
constexpr const char* kSocketInterface = "org.freedesktop.systemd1.Socket";
constexpr auto kUnitProperties = std::to_array<UnitProperty>({
    {"service",
     kServiceInterface,
     "NRestarts",
     {"node_systemd_service_restart_total", kCounter, "Times that systemd restarted it"}},
    {"socket",
     kSocketInterface,
     "NAccepted",
     {"node_systemd_socket_accepted_connections_total", kCounter, "Connections that it accepted"}},
    {"socket",
     kSocketInterface,
     "NConnections",
     {"node_systemd_socket_current_connections", kGauge, "Connections that it has"}},
    {"socket",
     kSocketInterface,
     "NRefused",
     {"node_systemd_socket_refused_connections_total", kCounter, "Connections that it refused"}},
    {"timer",
     "org.freedesktop.systemd1.Timer",
     "LastTriggerUSec",
     {"node_systemd_timer_last_trigger_seconds", kGauge, "The Unix time when it last fired"},
     true},
});

// What we use of sd-bus.h. Each call returns a negative errno value if it fails. It is loaded only where systemd runs.
struct SdBus {
  struct Bus;
  struct Message;
  using Text = const char*;

  SharedLibrary file{"libsystemd.so.0", "install libsystemd0, or add --without systemd"};
  int (*create)(Bus**) = file.require("sd_bus_new");
  int (*set_address)(Bus*, Text) = file.require("sd_bus_set_address");
  int (*set_client)(Bus*, int) = file.require("sd_bus_set_bus_client");
  int (*start)(Bus*) = file.require("sd_bus_start");
  void (*close)(Bus*) = file.require("sd_bus_close");
  Bus* (*release)(Bus*) = file.require("sd_bus_unref");
  // Before systemd 240, each call has the library's own 25 s.
  int (*set_timeout)(Bus*, uint64_t microseconds) = file.optional("sd_bus_set_method_call_timeout");
  int (*call)(Bus*, Text name, Text path, Text interface, Text method, void* error, Message** reply, Text types,
              ...) = file.require("sd_bus_call_method");
  int (*get)(Bus*, Text name, Text path, Text interface, Text property, void* error, Message** reply,
             Text type) = file.require("sd_bus_get_property");
  int (*enter)(Message*, char kind, Text types) = file.require("sd_bus_message_enter_container");
  int (*read)(Message*, Text types, ...) = file.require("sd_bus_message_read");
  Message* (*release_message)(Message*) = file.require("sd_bus_message_unref");
};

struct SystemdUnit {
  std::string name;
  std::string state;
  std::string path;
  bool is_loaded = false;
};

// One connection, for one sample.
class SystemdManager {
 public:
  SystemdManager(const SdBus& sd, const std::string& address) : sd_(sd) {
    SdBus::Bus* bus = nullptr;
    check(sd.create(&bus));
    bus_.reset(bus, [&sd](SdBus::Bus* ended) {
      sd.close(ended);
      sd.release(ended);
    });
    check(sd.set_address(bus, address.c_str()));
    check(sd.set_client(bus, 1));
    if (sd.set_timeout != nullptr) check(sd.set_timeout(bus, kSystemdTimeout / kMicrosecond));
    check(sd.start(bus));
  }

  std::vector<SystemdUnit> list_units() {
    constexpr const char* kUnit = "(ssssssouso)";
    SdBus::Message* reply = nullptr;
    check(sd_.call(bus_.get(), kSystemdName, kManagerPath, kManager, "ListUnits", nullptr, &reply, ""));
    const Reply owner(reply, sd_.release_message);
    check(sd_.enter(reply, 'a', kUnit));
    std::vector<SystemdUnit> units;
    // Name, description, load state, active state, substate, leader and path; then the job's id, type and path.
    std::array<const char*, 9> text{};
    uint32_t job = 0;
    while (check(sd_.read(reply, kUnit, text.data(), &text[1], &text[2], &text[3], &text[4], &text[5], &text[6], &job,
                          &text[7], &text[8])) > 0)
      units.push_back({text[0], text[3], text[6], std::string_view(text[2]) == "loaded"});
    return units;
  }

  // Nothing if this release of systemd lacks the property, or the unit has gone.
  template <typename Wire, typename Value>
  std::optional<Value> get(const std::string& path, const char* interface, const char* property, const char* type) {
    if (monotonic_ns() > deadline_) check(-ETIMEDOUT);
    SdBus::Message* reply = nullptr;
    const int code = sd_.get(bus_.get(), kSystemdName, path.c_str(), interface, property, nullptr, &reply, type);
    if (code == -ETIMEDOUT || code == -ENOTCONN || code == -ECONNRESET) check(code);
    const Reply owner(reply, sd_.release_message);
    Wire value{};
    return code >= 0 && sd_.read(reply, type, &value) > 0 ? std::optional(static_cast<Value>(value)) : std::nullopt;
  }

  std::optional<std::string> get_text(const std::string& path, const char* interface, const char* property) {
    return get<const char*, std::string>(path, interface, property, "s");
  }

  std::optional<std::string> system_state() { return get_text(kManagerPath, kManager, "SystemState"); }

 private:
  using Reply = std::unique_ptr<SdBus::Message, SdBus::Message* (*)(SdBus::Message*)>;
  static constexpr const char* kManagerPath = "/org/freedesktop/systemd1";
  static constexpr const char* kManager = "org.freedesktop.systemd1.Manager";

  static int check(int code) {
    if (code < 0) throw std::system_error(-code, std::generic_category());
    return code;
  }

  const SdBus& sd_;
  std::shared_ptr<SdBus::Bus> bus_;
  Nanos deadline_ = monotonic_ns() + kSystemdTimeout;
};

void read_unit(const SystemdUnit& unit, SystemdManager& manager, ScrapeContext& in) {
  const std::string kind = unit.name.substr(unit.name.rfind('.') + 1);
  if (!unit.is_loaded || has_item(kUnitKindsLeftOut, kind)) return;
  const std::string type = kind == "service" ? manager.get_text(unit.path, kServiceInterface, "Type").value_or("") : "";
  for (const char* state : kUnitStates) {
    in.add({"node_systemd_unit_state", kGauge, "1 for the state of each unit"},
           {{"name", unit.name}, {"state", state}, {"type", type}}, unit.state == state ? 1 : 0);
  }
  for (const UnitProperty& property : kUnitProperties) {
    if (property.kind != kind) continue;
    const std::optional<double> value =
        property.is_time
            ? divided(manager.get<uint64_t, double>(unit.path, property.interface, property.name, "t"), 1e6)
            : manager.get<uint32_t, double>(unit.path, property.interface, property.name, "u");
    // A timer that has never fired says 0.
    if (!property.is_time || value > 0) in.add(property.family, {{"name", unit.name}}, value);
  }
}

void read_units(SystemdManager& manager, ScrapeContext& in) {
  std::vector<SystemdUnit> units = manager.list_units();
  std::ranges::sort(units, {}, &SystemdUnit::name);
  for (const char* state : kUnitStates) {
    in.add({"node_systemd_units", kGauge, "Units in each state"}, {{"state", state}},
           static_cast<double>(std::ranges::count(units, state, &SystemdUnit::state)));
  }
  if (const std::optional<std::string> state = manager.system_state())
    in.add({"node_systemd_system_running", kGauge, "1 if it has started and no unit has failed"},
           state == "running" ? 1 : 0);
  for (const SystemdUnit& unit : units) read_unit(unit, manager, in);
}

}  // namespace

Source systemd(const Settings& settings) {
  return [root = settings.rootfs, has_root = settings.has_root(),
          sd = std::shared_ptr<const SdBus>()](ScrapeContext& in) mutable {
    if (!has_root) return;
    std::string address(environment("DBUS_SYSTEM_BUS_ADDRESS"));
    if (address.empty()) {
      if (!in.exists(root, "/run/systemd/system")) return;
      const std::string socket = root + "/run/dbus/system_bus_socket";
      if (!in.exists(socket)) return in.note(SourceState::kAbsent, "there is no D-Bus system bus; install dbus");
      address = "unix:path=" + socket;
    }
    if (!sd) sd = std::make_shared<const SdBus>();
    try {
      SystemdManager manager(*sd, address);
      read_units(manager, in);
    } catch (const std::system_error& error) {
      in.note_errno("systemd's units over D-Bus", error.code().value());
    }
  };
}

}  // namespace rackgauge::sources
