#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr double kMilliseconds = 1000;
constexpr double kSectors = 1.0 / 512;

struct Column {
  MetricFamily family;
  double per_unit = 1;
};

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

// Partitions, and devices that are only memory or a file.
bool is_left_out(std::string_view device) {
  const std::string_view stem = device.substr(0, device.find_last_not_of("0123456789") + 1);
  if (stem.size() == device.size()) return false;
  const auto starts = [&](std::string_view prefix) { return stem.starts_with(prefix); };
  return stem == "ram" || stem == "loop" || stem == "fd" || (starts("nvme") && stem.ends_with('p')) ||
         std::ranges::any_of(std::array{"hd", "sd", "vd", "xvd"}, starts);
}

}  // namespace

void read_disks(ScrapeContext& in) {
  for (std::string_view rest = in.text(in.proc, "diskstats"); !rest.empty();) {
    std::string_view line = take_line(rest);
    take_word(line);
    take_word(line);
    const std::string_view device = take_word(line);
    if (is_left_out(device)) continue;
    for (const Column& column : kDiskColumns)
      in.add(column.family, {{"device", device}}, divided(take_number(line), column.per_unit));
  }
}

}  // namespace rackgauge::sources
