#include "agent/traces/mesa_trigger.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <cstring>
#include <set>

#include "agent/serving/unix_socket.h"
#include "base/error.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge::agent {
namespace {

namespace fs = std::filesystem;

constexpr std::array kVariables = {"MESA_VK_TRACE_TRIGGER=", "RADV_THREAD_TRACE_TRIGGER=", "AMD_THREAD_TRACE_TRIGGER="};

constexpr Nanos kTurnPause = 50 * kMillisecond;

// Nothing in a capture says which program wrote it, so one user's commands take turns at a folder. The lock is an
// abstract socket, which leaves nothing behind.
Fd await_turn(const fs::path& folder, Deadline deadline) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) return {};
  const UnixAddress name(fmt::format("{}rackgauge-trace-rgp-{}-{}-{}", '\0', geteuid(), status.st_dev, status.st_ino));
  Fd lock = unix_socket(SOCK_STREAM);
  bool has_waited = false;
  while (bind(lock.get(), name.get(), name.length) != 0 && errno == EADDRINUSE) {
    if (deadline.expired()) {
      throw Error(fmt::format("another 'trace rgp' still waits for a capture in {}", terminal_text(folder.string())),
                  "wait for that command to end, or raise --timeout");
    }
    has_waited = true;
    wait_until(deadline.or_sooner(Deadline::after(kTurnPause)));
  }
  // Mesa names a capture after the program and the second, so one taken at once could replace the other command's.
  if (has_waited) wait_until(Deadline::after(kSecond));
  return lock;
}

// The trigger file is removed at the end: left behind, it would start a capture at some later time.
class TriggerFile {
 public:
  explicit TriggerFile(const fs::path& path) : path_(path) {
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file.valid()) {
      throw errno_error(fmt::format("cannot make the trigger file {}", terminal_text(path.string())),
                        errno == EEXIST ? "no driver has consumed the earlier trigger file; check that the program "
                                          "draws frames, and remove the file"
                                        : "run as the program's user");
    }
  }
  TriggerFile(const TriggerFile&) = delete;
  TriggerFile& operator=(const TriggerFile&) = delete;
  ~TriggerFile() { unlink(path_.c_str()); }

  bool was_taken() const { return access(path_.c_str(), F_OK) != 0; }

 private:
  fs::path path_;
};

}  // namespace

MesaTrigger MesaTrigger::of_process(pid_t pid, const SystemFiles& files) {
  const fs::path process = files.procfs / std::to_string(pid);
  struct stat status {};
  if (stat(process.c_str(), &status) != 0)
    throw Error(fmt::format("there is no process {}", pid), "check the number with ps");
  // Without this check, another user's environment could choose where root makes a file.
  if (status.st_uid != geteuid()) {
    throw Error(fmt::format("process {} belongs to user {}", pid, status.st_uid), "run this as that user");
  }
  const std::string environment = files.read_proc(fmt::format("{}/environ", pid));
  for (const std::string_view entry : split(environment, '\0')) {
    for (const std::string_view variable : kVariables) {
      if (!entry.starts_with(variable)) continue;
      const std::string_view value = entry.substr(variable.size());
      // radeonsi takes a number for a frame.
      if (value.find_first_not_of("0123456789") == std::string_view::npos) continue;
      // By way of its own root, in case it is in a container.
      const fs::path root = fs::equivalent(process / "root/tmp", "/tmp") ? "/" : process / "root";
      return {value.starts_with('/') ? root / fs::path(value).relative_path() : process / "cwd" / value, root / "tmp"};
    }
  }
  throw Error(fmt::format("process {} was started without a trigger file", pid),
              "start it with MESA_VK_TRACE=rgp MESA_VK_TRACE_TRIGGER=/tmp/trigger, or for OpenGL with AMD_DEBUG=sqtt "
              "AMD_THREAD_TRACE_TRIGGER=/tmp/trigger");
}

fs::path MesaTrigger::capture(Nanos timeout) const {
  const Fd turn = await_turn(folder, Deadline::after(timeout));
  const Fd watch(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (inotify_add_watch(watch.get(), folder.c_str(), IN_OPEN | IN_MODIFY | IN_CLOSE_WRITE | IN_ONLYDIR) < 0)
    throw errno_error(fmt::format("cannot watch {}", terminal_text(folder.string())),
                      "name the directory that the program sees as /tmp");
  const TriggerFile trigger(file);
  const Deadline deadline = Deadline::after(timeout);
  // A capture that was opened before the trigger was made is another's.
  std::set<fs::path> opened;
  std::string begun;
  std::array<char, 4096> events{};
  while (!deadline.expired() && wait_readable(watch.get(), deadline)) {
    const ssize_t size = read(watch.get(), events.data(), events.size());
    inotify_event event{};
    for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(sizeof event + event.len)) {
      std::memcpy(&event, &events[at], sizeof event);
      fs::path path = folder / (event.len == 0 ? "" : &events[at + sizeof event]);
      if ((event.mask & IN_OPEN) != 0) {
        if (path.extension() == ".rgp") opened.insert(path);
        continue;
      }
      struct stat status {};
      const bool is_ours = opened.contains(path) && lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                           (geteuid() == 0 || status.st_uid == geteuid()) && trigger.was_taken();
      if (is_ours && (event.mask & IN_CLOSE_WRITE) != 0) return path;
      if (is_ours) begun = path;
    }
  }
  const std::string within = "within " + format_time(timeout);
  if (!trigger.was_taken()) {
    throw Error(fmt::format("no driver took the trigger file {}", within),
                "the program must be drawing frames, with tracing on and that path as its trigger");
  }
  if (!begun.empty())
    throw Error(fmt::format("{} was not finished {}", terminal_text(begun), within), "raise --timeout");
  throw Error(fmt::format("the driver took the trigger file, but wrote no capture to {} {}",
                          terminal_text(folder.string()), within),
              "read the program's standard error: RADV needs a 'profile' level in power_dpm_force_performance_level, "
              "and libelf");
}

}  // namespace rackgauge::agent
