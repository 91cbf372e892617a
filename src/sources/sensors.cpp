#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

struct SensorFile {
  std::string_view type;
  std::string_view ending;
  double per_unit;
  MetricFamily family;
};

constexpr auto kSensorFiles = std::to_array<SensorFile>({
    {"temp", "input", 1e3, {"node_hwmon_temp_celsius", kGauge, "Temperature"}},
    {"temp", "max", 1e3, {"node_hwmon_temp_max_celsius", kGauge, "The highest usual temperature"}},
    {"temp", "crit", 1e3, {"node_hwmon_temp_crit_celsius", kGauge, "The critical temperature"}},
    {"power", "input", 1e6, {"node_hwmon_power_watt", kGauge, "Power now"}},
    {"power", "average", 1e6, {"node_hwmon_power_average_watt", kGauge, "Mean power"}},
    {"power", "cap", 1e6, {"node_hwmon_power_cap_watt", kGauge, "The limit on power"}},
    {"energy", "input", 1e6, {"node_hwmon_energy_joule_total", kCounter, "Energy"}},
    {"fan", "input", 1, {"node_hwmon_fan_rpm", kGauge, "Turns a minute"}},
});

// Makes a name fit for a label, as node_exporter does.
std::string cleaned(std::string_view text) {
  std::string name = to_lower(text);
  std::ranges::replace_if(
      name, [](char letter) { return !is_digit(letter) && (letter < 'a' || letter > 'z') && letter != ':'; }, '_');
  name.erase(0, name.find_first_not_of('_'));
  return name.erase(name.find_last_not_of('_') + 1);
}

struct Chip {
  std::string entry;  // "hwmon3".
  std::string folder;
  std::string name;  // Its kind, which may be empty.
  std::string label;
};

// The entries are numbered in no fixed order, so a chip goes by its device.
Chip chip_at(const std::string& entry, ScrapeContext& in) {
  Chip chip{entry, fmt::format("{}class/hwmon/{}/", in.sys, entry)};
  chip.name = cleaned(in.text(chip.folder, "name"));
  std::error_code absent;
  const std::filesystem::path device = std::filesystem::canonical(chip.folder + "device", absent);
  chip.label = chip.name.empty() ? entry : chip.name;
  if (!absent)
    chip.label = cleaned(device.parent_path().filename().string()) + '_' + cleaned(device.filename().string());
  return chip;
}

// As in node_exporter, chips that would share a label add their names to it, or their entries if those are alike too.
std::string own_label(const Chip& chip, std::span<const Chip> all) {
  if (std::ranges::count(all, chip.label, &Chip::label) == 1) return chip.label;
  const auto is_alike = [&](const Chip& other) { return other.label == chip.label && other.name == chip.name; };
  const bool name_tells = !chip.name.empty() && std::ranges::count_if(all, is_alike) == 1;
  return chip.label + '_' + (name_tells ? chip.name : cleaned(chip.entry));
}

void read_chip(const std::string& folder, const std::string& chip, const std::string& chip_name, ScrapeContext& in) {
  if (!chip_name.empty())
    in.add({"node_hwmon_chip_names", kGauge, "The kind of each chip"}, {{"chip", chip}, {"chip_name", chip_name}}, 1);
  if (is_suspended(in, folder, "device/")) return;
  for (const std::string& file : in.names_in(folder)) {
    std::string_view ending = file;
    const std::string_view sensor = take_until(ending, '_');
    if (ending == "label") {
      in.add({"node_hwmon_sensor_label", kGauge, "What each sensor is on"},
             {{"chip", chip}, {"label", in.text_if_any(folder, file)}, {"sensor", sensor}}, 1);
    }
    for (const SensorFile& kind : kSensorFiles) {
      if (ending != kind.ending || digits_after(kind.type, sensor).empty()) continue;
      // A sensor fails if nothing is plugged into it.
      in.add(kind.family, {{"chip", chip}, {"sensor", sensor}},
             divided(to_number(in.text_if_any(folder, file)), kind.per_unit));
    }
  }
}

}  // namespace

void read_sensors(ScrapeContext& in) {
  std::vector<Chip> chips;
  for (const std::string& entry : in.names_in(in.sys, "class/hwmon")) chips.push_back(chip_at(entry, in));
  for (const Chip& chip : chips) read_chip(chip.folder, own_label(chip, chips), chip.name, in);
  for (const std::string& entry : in.names_in(in.sys, "class/thermal")) {
    const std::string_view zone = digits_after("thermal_zone", entry);
    if (zone.empty()) continue;
    const std::string type(in.text(in.sys, "class/thermal/", entry, "/type"));
    in.add({"node_thermal_zone_temp", kGauge, "Temperature, in degrees Celsius"}, {{"type", type}, {"zone", zone}},
           divided(to_number(in.text_if_any(in.sys, "class/thermal/", entry, "/temp")), 1e3));
  }
}

}  // namespace rackgauge::sources
