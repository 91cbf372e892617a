// hwmon's chips and the thermal zones, under node_exporter's names.
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

// Sensors' files are named like "temp1_input". The first row that fits the type and the rest gives the unit.
struct SensorUnit {
  std::string_view type;
  std::string_view items;  // A list; empty for any.
  std::string_view suffix;
  double per_unit = 1;
};

constexpr auto kSensorUnits = std::to_array<SensorUnit>({
    {"temp", "type", ""},
    {"temp", "", "_celsius", 1e3},
    {"in", "", "_volts", 1e3},
    {"cpu", "", "_volts", 1e3},
    {"curr", "", "_amps", 1e3},
    {"energy", "enable", ""},
    {"energy", "", "_joule_total", 1e6},
    {"power", "accuracy", "", 1e6},
    {"power", "average_interval,average_interval_min,average_interval_max", "_seconds", 1e3},
    {"power", "", "_watt", 1e6},
    {"humidity", "", "", 1e6},
    {"fan", "input,min,max,target", "_rpm"},
    {"fan", "", ""},
    {"freq", "input", "_freq_mhz", 1e6},
    {"freq", "", ""},
    {"pwm", "", ""},
    {"intrusion", "", ""},
});

// The files of a whole chip.
constexpr auto kChipFiles = std::to_array<FileRow>({
    {"beep_enable", {"node_hwmon_beep_enabled", kGauge, "Whether the chip may beep"}},
    {"vrm", {"node_hwmon_voltage_regulator_version", kGauge, "The version of its voltage regulator"}},
    {"update_interval", {"node_hwmon_update_interval_seconds", kGauge, "How often it measures"}, 1e3},
});

// Limits and settings hardly change, and reading one may take a command to the device.
constexpr Nanos kSettingsPeriod = 30 * kSecond;

// Drivers' marks for "unknown" and "not set": 0 K or less, NVMe's 65535 K, and all ones from a fan or an ACPI meter.
bool is_unknown_reading(std::string_view type, double raw) {
  if (type == "temp") return raw <= -273'150 || raw == 65'261'850;
  return (type == "fan" && raw == UINT16_MAX) || (type == "power" && raw == 1e3 * UINT32_MAX);
}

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

struct SensorFile {
  std::string path;
  std::string name;  // Of its family.
  std::string sensor;
  std::string_view type;
  double per_unit = 1;
  bool is_setting = false;
  std::optional<double> value;  // Of a setting.

  std::optional<double> read(ScrapeContext& in) const {
    // A sensor fails if nothing is plugged into it.
    const std::optional<double> raw = to_number(is_setting ? in.text_once(path) : in.text_if_any(path));
    return raw && !is_unknown_reading(type, *raw) ? divided(raw, per_unit) : std::nullopt;
  }
};

// What a chip's folder held when it was last listed.
struct ChipFiles {
  void list(const std::string& folder, ScrapeContext& in) {
    const std::vector<std::string> names = in.names_in(folder);
    for (const std::string& file : names) {
      if (const auto* const row = std::ranges::find(kChipFiles, file, &FileRow::file); row != kChipFiles.end())
        add({folder + file, std::string(row->family.name), file + '0', "", row->per_unit, true}, in);
      std::string_view item = file;
      const std::string_view sensor = take_until(item, '_');
      const auto* const unit = std::ranges::find_if(kSensorUnits, [&](const SensorUnit& row) {
        return !digits_after(row.type, sensor).empty() && (row.items.empty() || has_item(row.items, item));
      });
      if (unit == kSensorUnits.end()) continue;
      if (item == "label") {
        labels.emplace(sensor, in.text_once(folder, file));
      } else {
        add_sensor(folder, sensor, item, *unit, std::ranges::binary_search(names, sensor), in);
      }
    }
  }

  // A sensor like "pwm1" may have a file of just that name, whose family then has no item in its own.
  void add_sensor(const std::string& folder, std::string_view sensor, std::string_view item, const SensorUnit& unit,
                  bool has_bare_file, ScrapeContext& in) {
    SensorFile file{fmt::format("{}{}{}{}", folder, sensor, item.empty() ? "" : "_", item),
                    fmt::format("node_hwmon_{}", unit.type), std::string(sensor), unit.type};
    if (!item.empty() && (item != "input" || has_bare_file)) append_name(file.name += '_', to_lower(item));
    if (item == "beep") file.name += "_enabled";
    if (!has_item("alarm,beep,fault", item)) {
      file.name += unit.suffix;
      file.per_unit = unit.per_unit;
    }
    file.is_setting = !item.empty() && !has_item("input,average,fault", item) && !item.ends_with("alarm");
    // A clock goes by its label.
    if (unit.suffix == "_freq_mhz") file.sensor = cleaned(in.text_once(folder, sensor, "_label"));
    if (!file.sensor.empty()) add(std::move(file), in);
  }

  void add(SensorFile file, ScrapeContext& in) {
    if (file.is_setting) file.value = file.read(in);
    std::pair key(file.name, file.sensor);
    files.emplace(std::move(key), std::move(file));
  }

  Nanos listed_at = 0;
  std::map<std::string, std::string> labels;
  std::map<std::pair<std::string, std::string>, SensorFile> files;
};

void read_chip(const Chip& chip, const std::string& label, ChipFiles& known, ScrapeContext& in) {
  if (!chip.name.empty())
    in.add({"node_hwmon_chip_names", kGauge, "The kind of each chip"}, {{"chip", label}, {"chip_name", chip.name}}, 1);
  if (is_suspended(in, chip.folder, "device/")) return;
  if (const Nanos now = monotonic_ns(); known.files.empty() || now - known.listed_at >= kSettingsPeriod) {
    known = {now};
    // Old drivers keep their files in their device's folder.
    for (const char* below : {"", "device/"}) known.list(chip.folder + below, in);
  }
  for (const auto& [sensor, text] : known.labels) {
    in.add({"node_hwmon_sensor_label", kGauge, "What each sensor is on"},
           {{"chip", label}, {"label", text}, {"sensor", sensor}}, 1);
  }
  for (const auto& [key, file] : known.files) {
    in.add({file.name, file.name.ends_with("_total") ? kCounter : kGauge, "From the chip's file of that name"},
           {{"chip", label}, {"sensor", file.sensor}}, file.is_setting ? file.value : file.read(in));
  }
}

void read_thermal_zones(ScrapeContext& in) {
  for (const std::string& entry : in.names_in(in.sys, "class/thermal")) {
    const std::string_view zone = digits_after("thermal_zone", entry);
    if (zone.empty()) continue;
    const std::string type(in.text(in.sys, "class/thermal/", entry, "/type"));
    const std::optional<double> raw = to_number(in.text_if_any(in.sys, "class/thermal/", entry, "/temp"));
    if (!raw || is_unknown_reading("temp", *raw)) continue;
    in.add({"node_thermal_zone_temp", kGauge, "Temperature, in degrees Celsius"}, {{"type", type}, {"zone", zone}},
           *raw / 1e3);
  }
}

}  // namespace

Source sensors(const Settings& /*settings*/) {
  return [known = std::map<std::string, ChipFiles>()](ScrapeContext& in) mutable {
    std::vector<Chip> chips;
    for (const std::string& entry : in.names_in(in.sys, "class/hwmon")) chips.push_back(chip_at(entry, in));
    // An entry's number may pass to another chip, so its files are known by both.
    std::map<std::string, ChipFiles> earlier = std::exchange(known, {});
    for (const Chip& chip : chips) {
      const std::string label = own_label(chip, chips);
      const std::string key = chip.entry + ' ' + label;
      read_chip(chip, label, known[key] = std::move(earlier[key]), in);
    }
    read_thermal_zones(in);
  };
}

}  // namespace rackgauge::sources
