#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>

#include <set>

#include "sources/host/statfs_calls.h"
#include "sources/mounts.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// node_exporter's defaults: what holds no files of its own, is always full, or belongs to a container.
constexpr std::string_view kTypesLeftOut =
    "autofs,binfmt_misc,bpf,cgroup,cgroup2,configfs,debugfs,devpts,devtmpfs,erofs,fusectl,hugetlbfs,iso9660,mqueue,"
    "nsfs,"
    "overlay,proc,procfs,pstore,rpc_pipefs,securityfs,selinuxfs,squashfs,sysfs,tracefs";
constexpr std::array kPointsLeftOut = {
    "/dev", "/proc", "/sys", "/run/credentials/*", "/var/lib/docker/*", "/var/lib/containers/storage/*"};

// A mount that has answered before keeps those figures for this long, so that a busy server makes no error.
constexpr Nanos kMountTimeout = 3 * kSecond;
// One that has not is waited for, but not so long that the source goes stale.
constexpr Nanos kWaitForFirstAnswer = 700 * kMillisecond;

bool is_remote_mount(const Mount& mount) {
  return mount.type.starts_with("fuse") || mount.type == "gpfs" || mount.type == "gfs2" || mount.type == "ocfs2" ||
         (mount.type != "tmpfs" && !mount.source.starts_with("/dev/"));
}

// Whether the mount point led to the filesystem that is listed for it. Another mount may cover it, here or only in the
// agent's sandbox. A subvolume has a device number of its own, so there the type must do.
bool was_reached(const Mount& mount, const StatfsAnswer& answer) {
  const std::optional<unsigned> major = parse_number<unsigned>(mount.major);
  const std::optional<unsigned> minor = parse_number<unsigned>(mount.minor);
  if (!major || !minor || !answer.device || answer.device == makedev(*major, *minor)) return true;
  return mount.type == "btrfs" && static_cast<uint32_t>(answer.figures.f_type) == BTRFS_SUPER_MAGIC;
}

void add_filesystem_usage(const struct statfs& figures, std::initializer_list<Label> labels, ScrapeContext& in) {
  const auto add = [&](const char* name, const char* help, uint64_t count, double size) {
    in.add({name, kGauge, help}, labels, static_cast<double>(count) * size);
  };
  // A filesystem that does not count its blocks or its inodes says 0, as does another user's FUSE mount.
  if (figures.f_blocks > 0) {
    const auto block = static_cast<double>(figures.f_frsize > 0 ? figures.f_frsize : figures.f_bsize);
    add("node_filesystem_size_bytes", "The size of each filesystem", figures.f_blocks, block);
    add("node_filesystem_free_bytes", "Its free space", figures.f_bfree, block);
    add("node_filesystem_avail_bytes", "The free space that is not reserved for root", figures.f_bavail, block);
  }
  if (figures.f_files > 0) {
    add("node_filesystem_files", "Its inodes", figures.f_files, 1);
    add("node_filesystem_files_free", "Those that are free", figures.f_ffree, 1);
  }
}

class Filesystems {
 public:
  explicit Filesystems(const Settings& settings)
      : root_(settings.rootfs), left_out_(settings.without_mounts), is_live_(settings.is_live()) {
    for (std::string& pattern : left_out_) {
      if (pattern.size() > 1 && pattern.ends_with('/')) pattern.pop_back();
    }
    left_out_.insert(left_out_.end(), kPointsLeftOut.begin(), kPointsLeftOut.end());
  }

  void operator()(ScrapeContext& in) {
    const std::map<std::string, Mount> mounts = list_mounts(in);
    ask(mounts);
    for (const auto& [point, mount] : mounts) report(mount, usages_[key_of(mount)], in);
  }

 private:
  struct Usage {
    void take_answer() {
      if (call && call->is_done) answer = std::exchange(call, nullptr)->answer;
    }

    std::shared_ptr<StatfsCall> call;  // The one that is under way. A mount is not asked again before it answers.
    Nanos asked_at = 0;
    std::optional<StatfsAnswer> answer;
  };

  static std::string key_of(const Mount& mount) {
    return fmt::format("{}:{} {} {}", mount.major, mount.minor, mount.source, mount.point);
  }

  // By mount point; of several at one point the last is on top. The list is process 1's, since a service's sandbox
  // makes the agent's own mounts read-only, and the stock alerts pass over those.
  std::map<std::string, Mount> list_mounts(ScrapeContext& in) {
    // In a container with a process 1 of its own, the host's mounts are those below --rootfs.
    const std::string own(root_.empty() ? "" : in.text_if_any(in.proc, "self/mountinfo"));
    bool is_process_ones = true;
    for (const std::string_view file : {"1/mountinfo", "1/mounts", "self/mountinfo", "mounts"}) {
      is_process_ones = file.starts_with('1');
      text_ = in.text_if_any(in.proc, file);
      if (!text_.empty()) break;
    }
    const std::string_view prefix =
        is_live_ && text_ == own && contains(own, ' ' + root_ + ' ') ? root_ : std::string_view();
    std::map<std::string, Mount> mounts;
    for (std::string_view rest = text_; !rest.empty();) {
      Mount mount = Mount::parse(take_line(rest));
      if (!mount.point.starts_with(prefix)) continue;
      mount.point = mount.point == prefix ? "/" : mount.point.substr(prefix.size());
      if (!is_process_ones || !prefix.empty()) mount.options = "";
      if (mount.point.starts_with('/') && !mount.type.empty()) mounts[mount.point] = mount;
    }
    remote_points_.clear();
    for (const auto& [point, mount] : mounts) {
      if (is_remote_mount(mount)) remote_points_.insert(point);
    }
    std::erase_if(mounts, [&](const auto& mount) { return is_left_out(mount.second); });
    return mounts;
  }

  bool is_left_out(const Mount& mount) const {
    return has_item(kTypesLeftOut, mount.type) || std::ranges::any_of(left_out_, [&](const std::string& pattern) {
             return fnmatch(pattern.c_str(), mount.point.c_str(), FNM_LEADING_DIR) == 0;
           });
  }

  // The way to a local filesystem may lead through a remote one.
  bool crosses_remote_mount(std::string point) const {
    for (; !point.empty(); point.resize(point.rfind('/'))) {
      if (remote_points_.contains(point)) return true;
    }
    return remote_points_.contains("/");
  }

  void ask(const std::map<std::string, Mount>& mounts) {
    std::map<std::string, Usage> usages;
    std::vector<std::shared_ptr<StatfsCall>> calls;
    Nanos timeout = 0;
    for (const auto& [point, mount] : mounts) {
      const std::string key = key_of(mount);
      Usage& usage = usages[key] = usages_[key];
      usage.take_answer();
      if (usage.call) continue;
      usage.call = calls.emplace_back(new StatfsCall{root_ + point, crosses_remote_mount(point)});
      usage.asked_at = monotonic_ns();
      if (!usage.answer) timeout = kWaitForFirstAnswer;
    }
    make_statfs_calls(std::move(calls), timeout);
    usages_ = std::move(usages);
  }

  // Empty if there is none. The words are node_exporter's.
  std::string find_error(const Mount& mount, const Usage& usage, ScrapeContext& in) const {
    if (!usage.answer || (usage.call && monotonic_ns() - usage.asked_at >= kMountTimeout)) {
      in.note(SourceState::kFailed, fmt::format("{} does not answer", mount.point));
      return "mountpoint timeout";
    }
    if (usage.answer->error != 0) return to_lower(errno_text(usage.answer->error));
    return is_live_ && !was_reached(mount, *usage.answer) ? "covered by another mount" : "";
  }

  void report(const Mount& mount, Usage& usage, ScrapeContext& in) const {
    constexpr MetricFamily kError{"node_filesystem_device_error", kGauge, "1 if its figures could not be had"};
    constexpr MetricFamily kReadOnly{"node_filesystem_readonly", kGauge, "Whether it is read-only"};
    usage.take_answer();
    const bool is_read_only = has_item(mount.options, "ro") || has_item(mount.super_options, "ro") ||
                              has_item(mount.super_options, "emergency_ro");
    const Label device{"device", mount.source};
    const Label type{"fstype", mount.type};
    const Label point{"mountpoint", mount.point};
    in.add(kReadOnly, {device, type, point}, is_read_only ? 1 : 0);
    if (const std::string error = find_error(mount, usage, in); !error.empty() || !usage.answer)
      return in.add(kError, {device, {"device_error", error}, type, point}, 1);
    in.add(kError, {device, type, point}, 0);
    add_filesystem_usage(usage.answer->figures, {device, type, point}, in);
    if (mount.major.empty()) return;
    in.add({"node_filesystem_mount_info", kGauge, "The device number of each mount"},
           {device, {"major", mount.major}, {"minor", mount.minor}, point}, 1);
  }

  std::string root_;
  std::vector<std::string> left_out_;
  bool is_live_;
  std::string text_;  // The list of mounts, which they point into.
  std::set<std::string> remote_points_;
  std::map<std::string, Usage> usages_;
};

}  // namespace

Source filesystems(const Settings& settings) { return Filesystems(settings); }

}  // namespace rackgauge::sources
