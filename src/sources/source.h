// What it takes to be a source of telemetry. registry.cpp lists them.
#pragma once

#include <atomic>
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

struct Settings {
  SystemFiles files;
  std::vector<std::string> cgroups;  // Patterns, below the mount. They get the CPU's metrics too.
  // None unless asked for: while the CPU's counters are held for them, other programs' groups may get none.
  std::vector<std::string> metrics;
  std::string kernel_log;  // A file to follow in place of /dev/kmsg.
  // Until this monotonic time the GPUs' counters are left to another profiler.
  std::shared_ptr<std::atomic<Nanos>> gpu_pause_end = std::make_shared<std::atomic<Nanos>>(0);
  CheckSettings check;
  JobSettings jobs;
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
  // For files that fail in the ordinary course of things, like the speed of a link that is down.
  std::string_view text_if_any(const auto&... pieces) { return read(join_path(pieces...), false); }
  // Sorted.
  std::vector<std::string> names_in(const auto&... pieces) { return devices().names_in(join_path(pieces...)); }
  std::vector<std::string> folders_in(const auto&... pieces) { return devices().names_in(join_path(pieces...), true); }

  // Lists the devices. A folder that cannot be listed counts like a file that cannot be read.
  inventory::Sysfs devices() {
    return {sys, [this](const std::string& folder, int code) { note_errno(folder, code); }};
  }

  // Nothing is added for what is not a finite number.
  void add(const MetricFamily& family, std::initializer_list<Label> labels, std::optional<double> value);
  void add(const MetricFamily& family, std::optional<double> value) { add(family, {}, value); }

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

  const std::string& join_path(const auto&... pieces) {
    path_.clear();
    ((path_ += pieces), ...);
    return path_;
  }
  std::string_view read(const std::string& path, bool must_work);
  std::optional<std::string_view> read_whole(const OpenFile& file, bool from_start);
  std::optional<double> checked_number(std::string_view text);

  std::string path_;
  std::string buffer_;
  std::unordered_map<std::string, OpenFile> open_;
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
