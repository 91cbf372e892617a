// Follows the kernel's log, and counts the Xids of NVIDIA's GPUs and the SXids of their NVSwitches. It opens no GPU, so
// it does not stand in the way of a reset.
#include <sys/stat.h>

#include "inventory/sysfs.h"
#include "sources/kernel_log/log_file.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

void add_xid_series(const node::KernelEvent& event, ScrapeContext& in) {
  const std::string number = std::to_string(event.number.value_or(0));
  const bool is_fault = event.gravity >= node::Gravity::kFault;
  const auto count = static_cast<double>(event.count);
  if (event.topic == node::LogTopic::kXid) {
    const char* const cause = is_fault ? "gpu" : event.gravity == node::Gravity::kApplication ? "application" : "other";
    in.add({"rackgauge_nvidia_xid_total", kCounter, "Xids in the kernel's log"},
           {{"pci", event.pci}, {"xid", number}, {"cause", cause}}, count);
  } else if (event.topic == node::LogTopic::kSxid) {
    in.add({"rackgauge_nvidia_sxid_total", kCounter, "SXids of NVSwitches in the kernel's log"},
           {{"pci", event.pci}, {"sxid", number}, {"severity", is_fault ? "fatal" : "non-fatal"}}, count);
  }
}

class XidFollower {
 public:
  explicit XidFollower(const Settings& settings) : named_log_(settings.kernel_log) {}

  void read(ScrapeContext& in) {
    if (!has_gpu(in) || (!file_.valid() && !open_log(in))) return;
    // A long backlog is read over several samples.
    const Deadline deadline = Deadline::after(500 * kMillisecond);
    LogRead state = LogRead::kMore;
    while (state == LogRead::kMore && !deadline.expired()) {
      state = read_log_piece(file_, scanner_);
      if (state == LogRead::kEnd && was_rotated()) {
        if (!open_log(in)) return;
        state = LogRead::kMore;
      }
    }
    if (state == LogRead::kFailed) return in.note_errno(path(), errno);
    if (scanner_.has_binary_data()) return in.note(SourceState::kFailed, path() + " is not text; name a plain log");
    if (scanner_.has_dropped_events())
      in.note(SourceState::kFailed, path() + " has too many different events to count them all; restart the agent");
    const node::KernelLog log = scanner_.log();
    in.add({"rackgauge_kernel_log_lines_total", kCounter, "Lines of the kernel's log that were read"},
           static_cast<double>(log.lines));
    for (const node::KernelEvent& event : log.events) add_xid_series(event, in);
  }

 private:
  std::string path() const { return named_log_.empty() ? kKmsgPath : named_log_; }

  // A GPU that has once been seen counts for good, since its last Xid may be of its leaving the bus.
  bool has_gpu(ScrapeContext& in) {
    if (has_gpu_ || !next_search_.expired()) return has_gpu_;
    next_search_ = Deadline::after(10 * kSecond);
    for (const inventory::Entry& function : in.devices().pci_functions())
      has_gpu_ = has_gpu_ || (function.read("vendor") == "0x10de" && function.read("class").starts_with("0x03"));
    return has_gpu_;
  }

  bool open_log(ScrapeContext& in) {
    if (named_log_.empty() && !inventory::is_live_sysfs(in.sys)) {
      in.note(SourceState::kAbsent,
              "--sysfs is a copy of a node's files, so this kernel's log does not apply; add --kernel-log FILE");
      return false;
    }
    Fd file = open_kernel_log(path());
    const int failure = errno;
    file_ = std::move(file);
    if (file_.valid()) return true;
    if (named_log_.empty()) {
      // A container or a service's sandbox may also hide the device.
      const bool is_withheld = failure == EACCES || failure == EPERM || failure == ENOENT || failure == ENXIO;
      in.note(
          is_withheld ? SourceState::kForbidden : SourceState::kFailed,
          fmt::format("cannot read {}: {}; give the agent that device and CAP_SYSLOG, or name a log with --kernel-log",
                      kKmsgPath, errno_text(failure)));
    } else {
      in.note_errno(named_log_, failure);
    }
    return false;
  }

  // Whether the name now leads to another file, or the file was cut short.
  bool was_rotated() const {
    struct stat held {};
    struct stat named {};
    if (fstat(file_.get(), &held) != 0 || !S_ISREG(held.st_mode) || stat(path().c_str(), &named) != 0) return false;
    return held.st_ino != named.st_ino || held.st_size < lseek(file_.get(), 0, SEEK_CUR);
  }

  std::string named_log_;
  Fd file_;
  LogScanner scanner_;
  Deadline next_search_ = Deadline::after(0);
  bool has_gpu_ = false;
};

}  // namespace

Source xid(const Settings& settings) {
  return [follower = std::make_shared<XidFollower>(settings)](ScrapeContext& in) { follower->read(in); };
}

}  // namespace rackgauge::sources
