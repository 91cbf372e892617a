// Reads the running kernel's log, or the one that --kernel-log names.
#include <fcntl.h>
#include <sys/stat.h>

#include "base/safe_text.h"
#include "base/units.h"
#include "base/wait.h"
#include "check/node/registry.h"
#include "sources/kernel_log/log_file.h"

namespace rackgauge::node {
namespace {

constexpr const char* kSaveLogRemedy =
    "save the node's log with 'sudo dmesg > FILE', and give that file as --kernel-log";

class KernelLogReading {
 public:
  explicit KernelLogReading(Reader& in)
      : in_(in),
        is_live_(in.plan.kernel_log_file.empty()),
        path_(is_live_ ? sources::kKmsgPath : in.plan.kernel_log_file),
        name_(path_ == "-" ? "standard input" : path_),
        scanner_(is_live_ ? std::optional(monotonic_ns()) : std::nullopt) {}

  // What was read before a failure is still judged, so that a fault in it is not lost.
  KernelLog read() {
    bool is_whole = false;
    in_.step(name_, silence_ + in_.file_timeout(), [&] { is_whole = read_to_end(); });
    scanner_.finish();
    KernelLog log = scanner_.log();
    log.source = path_;
    if (scanner_.has_binary_data()) {
      in_.cannot_read(
          name_, "is compressed or binary, and not text",
          "unpack it, as in --kernel-log <(zcat FILE); for a journal's file, use 'journalctl -k --file FILE'");
    } else if (scanner_.has_dropped_events()) {
      in_.cannot_read(name_, "has too many different events to keep them all", "give the log of one node and one boot");
    } else if (is_whole && !scanner_.has_kernel_lines()) {
      in_.cannot_read(name_, log.lines == 0 ? "is empty" : "has no line with the header of a kernel's message",
                      kSaveLogRemedy);
    }
    return log;
  }

 private:
  bool read_to_end() {
    const Fd file = path_ == "-" ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : sources::open_kernel_log(path_);
    struct stat status {};
    if (!file.valid() || fstat(file.get(), &status) != 0) return fail(errno);
    const bool has_writer = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(file.get()) == 1;
    // This ends before the check's own deadline, which would discard what has been found.
    const Deadline deadline = Deadline::after(in_.plan.timeout * 3 / 4);
    while (!deadline.expired()) {
      if (has_writer && !wait_readable(file.get(), deadline.or_sooner(Deadline::after(silence_)))) break;
      const sources::LogRead state = sources::read_log_piece(file, scanner_);
      if (state == sources::LogRead::kFailed) return fail(errno);
      if (state == sources::LogRead::kEnd) return true;
      if (scanner_.has_binary_data() && !scanner_.has_kernel_lines()) return false;
      in_.renew_step();
    }
    in_.cannot_read(name_, "did not end before the timeout", "give a log that ends, or raise --timeout");
    return false;
  }

  bool fail(int errno_value) {
    in_.cannot_read(name_, "cannot be read: " + errno_text(errno_value),
                    is_live_ ? "run as root, or with CAP_SYSLOG; in a container, pass in /dev/kmsg; or give "
                               "--kernel-log <(journalctl -k)"
                             : kSaveLogRemedy);
    return false;
  }

  Reader& in_;
  const bool is_live_;
  const std::string path_;
  const std::string name_;
  // How long to wait for a pipe's writer. journalctl or ssh may take seconds to begin.
  const Nanos silence_ = in_.plan.timeout / 4;
  sources::LogScanner scanner_;
};

}  // namespace

void require_kernel_log(const std::string& path) {
  if (path.empty() || path == "-") return;
  // It is not opened here: the writer of a named pipe would take the close for the end of its reader.
  const std::string action = fmt::format("cannot read the kernel log '{}'", terminal_text(path));
  if (faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0)
    throw errno_error(action, "check the name and its permissions");
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    throw Error(action + ": it is a directory", kSaveLogRemedy);
}

std::optional<KernelLog> probe_kernel_log(Reader& in) {
  if (!in.known.is_copy || !in.plan.kernel_log_file.empty()) return KernelLogReading(in).read();
  if (std::ranges::count(in.known.pci, PciRole::kGpu, &PciFunction::role) > 0)
    in.cannot_read("the kernel's log", "is not part of a copy of /sys", kSaveLogRemedy);
  return std::nullopt;
}

}  // namespace rackgauge::node
