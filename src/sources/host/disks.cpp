#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

constexpr double kMilliseconds = 1000;
constexpr double kSectors = 1.0 / 512;

// The columns of /proc/diskstats. Older kernels have only the first ones.
constexpr auto kDiskColumns = std::to_array<Column>({
    {{"node_disk_reads_completed_total", kCounter, "Reads"}},
    {{"node_disk_reads_merged_total", kCounter, "Reads that joined another"}},
    {{"node_disk_read_bytes_total", kCounter, "Bytes read"}, kSectors},
    {{"node_disk_read_time_seconds_total", kCounter, "The times of all reads, added"}, kMilliseconds},
    {{"node_disk_writes_completed_total", kCounter, "Writes"}},
    {{"node_disk_writes_merged_total", kCounter, "Writes that joined another"}},
    {{"node_disk_written_bytes_total", kCounter, "Bytes written"}, kSectors},
    {{"node_disk_write_time_seconds_total", kCounter, "The times of all writes, added"}, kMilliseconds},
    {{"node_disk_io_now", kGauge, "Requests under way"}},
    {{"node_disk_io_time_seconds_total", kCounter, "Time with a request under way"}, kMilliseconds},
    {{"node_disk_io_time_weighted_seconds_total", kCounter, "That time, by their number"}, kMilliseconds},
    {{"node_disk_discards_completed_total", kCounter, "Discards"}},
    {{"node_disk_discards_merged_total", kCounter, "Discards that joined another"}},
    {{"node_disk_discarded_sectors_total", kCounter, "Sectors discarded"}},
    {{"node_disk_discard_time_seconds_total", kCounter, "The times of all discards, added"}, kMilliseconds},
    {{"node_disk_flush_requests_total", kCounter, "Flushes"}},
    {{"node_disk_flush_requests_time_seconds_total", kCounter, "The times of all flushes, added"}, kMilliseconds},
});

// What udev has found out about an ATA disk.
constexpr auto kAtaProperties = std::to_array<Named<MetricFamily>>({
    {"ID_ATA_WRITE_CACHE", {"node_disk_ata_write_cache", kGauge, "Whether it has a write cache"}},
    {"ID_ATA_WRITE_CACHE_ENABLED", {"node_disk_ata_write_cache_enabled", kGauge, "Whether its write cache is on"}},
    {"ID_ATA_ROTATION_RATE_RPM", {"node_disk_ata_rotation_rate_rpm", kGauge, "Turns a minute; 0 for flash"}},
});

// RAM disks, floppies and loop devices have these fixed major numbers.
constexpr auto kNoDiskMajors = std::to_array<std::string_view>({"1", "2", "7"});

// A disk's folder in sysfs has '!' for each slash of its name, as in "cciss!c0d0".
std::string sysfs_name(std::string_view device) {
  std::string name(device);
  std::ranges::replace(name, '/', '!');
  return name;
}

// For a copy of /sys that does not have the device: the usual names of partitions and of devices that are no disks.
bool is_named_like_no_disk(std::string_view device) {
  const std::string_view stem = device.substr(0, device.find_last_not_of("0123456789") + 1);
  if (stem.size() == device.size()) return false;
  const auto starts = [&](std::string_view prefix) { return stem.starts_with(prefix); };
  return stem == "ram" || stem == "loop" || stem == "fd" ||
         (stem.size() > 1 && stem.ends_with('p') && is_digit(stem[stem.size() - 2])) ||
         std::ranges::any_of(std::array{"hd", "sd", "vd", "xvd"}, starts);
}

bool is_disk(std::string_view major, std::string_view minor, std::string_view device, ScrapeContext& in) {
  if (std::ranges::count(kNoDiskMajors, major) > 0) return false;
  const std::string name = sysfs_name(device);
  for (const std::string& folder :
       {"class/block/" + name, fmt::format("dev/block/{}:{}", major, minor), "block/" + name}) {
    if (in.exists(in.sys, folder))
      return !in.exists(in.sys, folder, "/partition") && !in.exists(in.sys, folder, "/loop");
  }
  const auto has_it = [&](const std::string& disk) { return in.exists(in.sys, "block/", disk, "/", name); };
  return std::ranges::none_of(in.names_in(in.sys, "block"), has_it) && !is_named_like_no_disk(device);
}

// From a file of udev's database, whose properties are lines like "E:ID_MODEL=X".
std::string_view udev_property(std::string_view lines, std::string_view name) {
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    if (take_until(line, ':') == "E" && take_until(line, '=') == name) return line;
  }
  return {};
}

class Disks {
 public:
  explicit Disks(const Settings& settings)
      : udev_folder_(settings.has_root() ? settings.rootfs + "/run/udev/data/" : "") {}

  void operator()(ScrapeContext& in) {
    const Nanos now = monotonic_ns();
    if (now >= forget_at_) {
      known_.clear();
      forget_at_ = now + kMinute;
    }
    text_ = in.text(in.proc, "diskstats");
    for (std::string_view rest = text_; !rest.empty();) {
      std::string_view line = take_line(rest);
      const std::string_view major = take_word(line);
      const std::string_view minor = take_word(line);
      const std::string_view device = take_word(line);
      if (device.empty()) continue;
      const auto [found, is_new] = known_.try_emplace(std::string(major.begin(), device.end()));
      if (is_new && is_disk(major, minor, device, in)) found->second = describe(major, minor, device, in);
      if (!found->second) continue;
      add_columns(line, kDiskColumns, {{"device", device}}, in);
      for (const auto& [family, labels] : found->second->infos) labels.add_to(family, in);
      for (const auto& [family, value] : found->second->figures) in.add(family, {{"device", device}}, value);
    }
  }

 private:
  struct Disk {
    std::vector<std::pair<MetricFamily, InfoLabels>> infos;
    std::vector<std::pair<MetricFamily, double>> figures;
  };

  Disk describe(std::string_view major, std::string_view minor, std::string_view device, ScrapeContext& in) const {
    const std::string udev(udev_folder_.empty() ? "" : in.text_if_any(udev_folder_, "b", major, ":", minor));
    Disk disk;
    const auto add_info = [&](const MetricFamily& family, std::initializer_list<Label> properties) -> InfoLabels& {
      InfoLabels& labels = disk.infos.emplace_back(family, InfoLabels()).second.set("device", device);
      for (const auto& [label, property] : properties) labels.set(label, udev_property(udev, property));
      return labels;
    };
    InfoLabels& info =
        add_info({"node_disk_info", kGauge, "What each disk is"},
                 {{"model", "ID_MODEL"}, {"path", "ID_PATH"}, {"revision", "ID_REVISION"}, {"wwn", "ID_WWN"}});
    info.set("major", major).set("minor", minor).set("serial", "");
    // The last of these that the disk has is the most exact.
    for (const char* property : {"ID_SERIAL", "ID_SERIAL_SHORT", "SCSI_IDENT_SERIAL"}) {
      if (const std::string_view serial = udev_property(udev, property); !serial.empty()) info.set("serial", serial);
    }
    const std::string_view rotational = in.text_once(in.sys, "block/", sysfs_name(device), "/queue/rotational");
    if (!rotational.empty()) info.set("rotational", rotational);
    if (!udev_property(udev, "ID_FS_TYPE").empty()) {
      add_info(
          {"node_disk_filesystem_info", kGauge, "What is on it"},
          {{"type", "ID_FS_TYPE"}, {"usage", "ID_FS_USAGE"}, {"uuid", "ID_FS_UUID"}, {"version", "ID_FS_VERSION"}});
    }
    if (!udev_property(udev, "DM_NAME").empty()) {
      add_info({"node_disk_device_mapper_info", kGauge, "The names of a mapped device"}, {{"name", "DM_NAME"},
                                                                                          {"uuid", "DM_UUID"},
                                                                                          {"vg_name", "DM_VG_NAME"},
                                                                                          {"lv_name", "DM_LV_NAME"},
                                                                                          {"lv_layer", "DM_LV_LAYER"}});
    }
    for (const auto& [property, family] : kAtaProperties) {
      if (const std::optional<double> value = to_number(udev_property(udev, property)))
        disk.figures.emplace_back(family, *value);
    }
    return disk;
  }

  std::string udev_folder_;  // Empty if it is not read.
  std::string text_;
  // By numbers and name. A device's kind and description are looked up once a minute; what is no disk has none.
  std::unordered_map<std::string, std::optional<Disk>> known_;
  Nanos forget_at_ = 0;
};

}  // namespace

Source disks(const Settings& settings) { return Disks(settings); }

}  // namespace rackgauge::sources
