// What it takes to be a source of telemetry. registry.cpp lists them.
#pragma once

#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <unordered_map>

#include "base/fd.h"
#include "inventory/sysfs.h"
#include "sources/jobs/settings.h"
#include "sources/sample.h"
#include "sources/scan.h"

namespace rackgauge::sources {

// For the source `check`: the flags of that command.
struct CheckSettings {
  bool is_on = false;
  std::string baseline_file;
  std::string kernel_log_file;
  std::vector<std::string> waivers;
  Nanos timeout = 20 * kSecond;
};

// The series that each source has now, so that one which passes on other programs' series can keep clear of them.
class LiveLayouts {
 public:
  void set(std::string_view source, std::shared_ptr<const SeriesLayout> layout);
  // The source other than `asker` that has series of this name; empty if there is none.
  std::string_view find_owner(std::string_view name, std::string_view asker) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string_view, std::shared_ptr<const SeriesLayout>> layouts_;
};

struct Settings {
  // Beside a copy of /proc, asking the kernel or reading the files of / would mix two machines in one sample.
  bool is_live() const { return inventory::is_live_procfs(files.procfs); }
  bool has_root() const { return is_live() || !rootfs.empty(); }

  SystemFiles files;
  std::string rootfs;  // Where the host's / is mounted, without a final slash: empty outside a container.
  std::vector<std::string> without_mounts;    // Patterns of mount points.
  std::vector<std::string> textfile_folders;  // Patterns. If there is none, Debian's folder is read where it exists.
  std::vector<std::string> cgroups;           // Patterns, below the mount. They get the CPU's metrics too.
  // None unless asked for: while the CPU's counters are held for them, other programs' groups may get none.
  std::vector<std::string> metrics;
  std::string kernel_log;  // A file to follow in place of /dev/kmsg.
  // Until this monotonic time the GPUs' counters are left to another profiler.
  std::shared_ptr<std::atomic<Nanos>> gpu_pause_end = std::make_shared<std::atomic<Nanos>>(0);
  CheckSettings check;
  JobSettings jobs;
  std::shared_ptr<LiveLayouts> layouts = std::make_shared<LiveLayouts>();
};

// A source reads files and writes series through this. What is missing is passed over in silence; what is there but
// cannot be read is counted, and the rest goes on.
class ScrapeContext {
 public:
  explicit ScrapeContext(const SystemFiles& files)
      : sys(files.sysfs.string() + '/'), proc(files.procfs.string() + '/') {}

  // These take a path in pieces. The text is trimmed, and lasts until the next file is read.
  std::string_view text(const auto&... pieces) { return read(join_path(pieces...), true); }
  std::optional<double> number(const auto&... pieces) { return checked_number(text(pieces...)); }
  // For a file that is not expected to be read again, such as that of one process among thousands.
  std::string_view text_once(const auto&... pieces) { return read(join_path(pieces...), false, false); }
  bool exists(const auto&... pieces) { return access(join_path(pieces...).c_str(), F_OK) == 0; }
  // For files that fail in the ordinary course of things, like the speed of a link that is down.
  std::string_view text_if_any(const auto&... pieces) { return read(join_path(pieces...), false); }
  // Sorted.
  std::vector<std::string> names_in(const auto&... pieces) { return devices().names_in(join_path(pieces...)); }
  std::vector<std::string> folders_in(const auto&... pieces) { return devices().names_in(join_path(pieces...), true); }
  // For a folder of the running kernel's /sys whose entries seldom change: a listing that may be a few seconds old.
  // Listing one costs as much as reading ten files.
  const std::vector<std::string>& recent_names_in(const std::string& folder, bool only_folders = false);

  // Lists the devices. A folder that cannot be listed counts like a file that cannot be read.
  inventory::Sysfs devices() {
    return {sys, [this](const std::string& folder, int code) { note_errno(folder, code); }};
  }

  // Nothing is added for what is not a finite number.
  void add(const MetricFamily& family, std::initializer_list<Label> labels, std::optional<double> value) {
    if (value && std::isfinite(*value)) add_as_is(family, labels, *value);
  }
  void add(const MetricFamily& family, std::optional<double> value) { add(family, {}, value); }
  void add_as_is(const MetricFamily& family, std::span<const Label> labels, double value);

  // Neither keeps series from being added. They decide the state of a source that has none.
  void note(SourceState state, std::string reason);
  void note_errno(std::string_view what, int code);

  // Ends one sample, and begins the next.
  Sample finish();

  const std::string sys;
  const std::string proc;

 private:
  struct OpenFile {
    Fd fd;
    bool ends_when_short = true;
    bool used = true;
  };

  struct Listing {
    Nanos made_at = 0;
    std::vector<std::string> names;
  };

  const std::string& join_path(const auto&... pieces) {
    path_.clear();
    ((path_ += pieces), ...);
    return path_;
  }
  std::string_view read(const std::string& path, bool must_work, bool keeps_open = true);
  std::optional<std::string_view> read_whole(const OpenFile& file, bool from_start);
  std::optional<double> checked_number(std::string_view text);

  std::string path_;
  std::string buffer_;
  std::unordered_map<std::string, OpenFile> open_;
  std::map<std::string, Listing> listings_;
  bool is_live_ = inventory::is_live_sysfs(sys);
  std::string signature_;
  std::vector<double> values_;
  std::shared_ptr<const SeriesLayout> layout_;
  SourceState trouble_ = SourceState::kOk;
  std::string reason_;
  uint64_t errors_ = 0;
};

// It may throw, and may keep what it likes from one call to the next.
using Source = std::function<void(ScrapeContext&)>;

// The cgroups below `mount` that the patterns name, once each. Each level of a pattern may have the shell's wildcards.
std::vector<std::string> matching_cgroups(const std::string& mount, std::span<const std::string> patterns,
                                          ScrapeContext& in);

// Asking a sleeping device would wake it, or fail. Its folder in /sys comes in pieces, and ends in a slash.
bool is_suspended(ScrapeContext& in, const auto&... device) {
  return in.text_if_any(device..., "power/runtime_status") == "suspended";
}

}  // namespace rackgauge::sources
