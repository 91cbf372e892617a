// Power supplies, cooling devices and watchdogs.
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

constexpr double kMicroUnits = 1e6;

// A battery's limits and alerts are left out.
constexpr auto kSupplyFiles = std::to_array<FileRow>({
    {"online", {"node_power_supply_online", kGauge, "Whether it has power"}},
    {"present", {"node_power_supply_present", kGauge, "Whether it is there"}},
    {"capacity", {"node_power_supply_capacity", kGauge, "Its charge, in percent"}},
    {"cycle_count", {"node_power_supply_cyclecount", kGauge, "Times that it was charged"}},
    {"power_now", {"node_power_supply_power_watt", kGauge, "Its power"}, kMicroUnits},
    {"current_now", {"node_power_supply_current_ampere", kGauge, "Its current"}, kMicroUnits},
    {"voltage_now", {"node_power_supply_voltage_volt", kGauge, "Its voltage"}, kMicroUnits},
    {"voltage_min_design", {"node_power_supply_voltage_min_design", kGauge, "Its lowest voltage"}, kMicroUnits},
    {"energy_now", {"node_power_supply_energy_watthour", kGauge, "The energy that it holds"}, kMicroUnits},
    {"energy_full", {"node_power_supply_energy_full", kGauge, "The most that it can hold"}, kMicroUnits},
    {"energy_full_design", {"node_power_supply_energy_full_design", kGauge, "The same when new"}, kMicroUnits},
    {"charge_now", {"node_power_supply_charge_ampere", kGauge, "The charge that it holds, in Ah"}, kMicroUnits},
    {"charge_full", {"node_power_supply_charge_full", kGauge, "The most that it can hold"}, kMicroUnits},
    {"temp", {"node_power_supply_temp_celsius", kGauge, "Its temperature"}, 10},
});

constexpr auto kCoolingFiles = std::to_array<FileRow>({
    {"cur_state", {"node_cooling_device_cur_state", kGauge, "How hard each device cools"}},
    {"max_state", {"node_cooling_device_max_state", kGauge, "Its highest state"}},
});

constexpr auto kWatchdogFiles = std::to_array<FileRow>({
    {"bootstatus", {"node_watchdog_bootstatus", kGauge, "Why the machine was last reset, as WDIOF_ bits"}},
    {"fw_version", {"node_watchdog_fw_version", kGauge, "Its firmware's version"}},
    {"nowayout", {"node_watchdog_nowayout", kGauge, "1 if it cannot be stopped"}},
    {"timeleft", {"node_watchdog_timeleft_seconds", kGauge, "The time until it resets the machine"}},
    {"timeout", {"node_watchdog_timeout_seconds", kGauge, "Its timeout"}},
    {"pretimeout", {"node_watchdog_pretimeout_seconds", kGauge, "How long before that it warns"}},
    {"access_cs0", {"node_watchdog_access_cs0", kGauge, "1 if the machine booted from its second flash chip"}},
});

void read_power_supply(const std::string& folder, std::string_view name, ScrapeContext& in) {
  add_files(folder, kSupplyFiles, {{"power_supply", name}}, in);
  InfoLabels labels;
  for (const char* file : {"capacity_level", "charge_type", "health", "manufacturer", "model_name", "scope",
                           "serial_number", "status", "technology", "type", "usb_type"})
    labels.set(file, in.text_if_any(folder, file));
  labels.drop_empty().set("power_supply", name).add_to({"node_power_supply_info", kGauge, "What each supply is"}, in);
}

void read_watchdog(const std::string& folder, std::string_view name, ScrapeContext& in) {
  add_files(folder, kWatchdogFiles, {{"name", name}}, in);
  InfoLabels labels;
  for (const char* file : {"identity", "options", "pretimeout_governor", "state", "status"})
    labels.set(file, in.text_if_any(folder, file));
  labels.set("name", name).add_to({"node_watchdog_info", kGauge, "What each watchdog is"}, in);
}

}  // namespace

void read_platform(ScrapeContext& in) {
  const auto folder = [&](const char* kind, const std::string& name) {
    return fmt::format("{}class/{}/{}/", in.sys, kind, name);
  };
  for (const std::string& name : in.names_in(in.sys, "class/power_supply"))
    read_power_supply(folder("power_supply", name), name, in);
  for (const std::string& name : in.names_in(in.sys, "class/watchdog"))
    read_watchdog(folder("watchdog", name), name, in);
  for (const std::string& name : in.names_in(in.sys, "class/thermal")) {
    const std::string_view number = digits_after("cooling_device", name);
    if (number.empty()) continue;
    const std::string type(in.text_if_any(folder("thermal", name), "type"));
    add_files(folder("thermal", name), kCoolingFiles, {{"name", number}, {"type", type}}, in);
  }
}

}  // namespace rackgauge::sources
