#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdio>
#include <tuple>

#include "base/crypto.h"
#include "base/error.h"
#include "base/wait.h"

namespace rackgauge {
namespace {

namespace fs = std::filesystem;

constexpr int kPatienceAfterInterruptMs = 500;

// A new file beside `target`, gone again unless it takes the target's place. Until then it has no name, so that even
// a killed process leaves nothing; on a file system that cannot do that, such as NFS, it is a hidden file.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(target),
        path_(target.parent_path() / (".rackgauge-" + random_hex())),
        fd_(open(target.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)),
        handle_(fmt::format("/proc/self/fd/{}", fd_.get())),
        is_nameless_(access(handle_.c_str(), F_OK) == 0) {
    if (!is_nameless_) fd_ = Fd(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!fd_.valid()) fault_ = errno;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (fd_.valid()) unlink(path_.c_str());
  }

  // These two return false with errno set. A fault is final: if room came free, the file would have a hole.
  bool write(std::string_view content) {
    while (fault_ == 0 && !content.empty()) {
      const ssize_t written = ::write(fd_.get(), content.data(), content.size());
      if (written < 0 && errno != EINTR) fault_ = errno;
      if (written > 0) content.remove_prefix(written);
    }
    errno = fault_;
    return fault_ == 0;
  }
  bool replace_target() {
    if (!write("") || fsync(fd_.get()) != 0) return false;
    if (is_nameless_ && linkat(AT_FDCWD, handle_.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      return false;
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) {
      fchmod(fd_.get(), old.st_mode & ACCESSPERMS);
      // A user who ran us through sudo keeps their file. Others may not give files away, and need not.
      std::ignore = fchown(fd_.get(), old.st_uid, old.st_gid);
    }
    return rename(path_.c_str(), target_.c_str()) == 0;
  }

 private:
  fs::path target_;
  fs::path path_;
  Fd fd_;
  std::string handle_;
  bool is_nameless_;
  int fault_ = 0;
};

// Why a file that may be written may still not be replaced; empty if it may.
std::string_view obstacle_to_replacing(const fs::path& path) {
  struct statx file {};
  struct stat folder {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_UID, &file) != 0 || stat(path.parent_path().c_str(), &folder) != 0)
    return {};
  if ((file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return "the file is itself a mount point";
  const uid_t user = geteuid();
  const bool is_guarded = (folder.st_mode & S_ISVTX) != 0 && user != 0 && user != file.stx_uid && user != folder.st_uid;
  return is_guarded ? "the file belongs to another user, in a shared directory" : "";
}

// Replacing the file behind a descriptor would lose whatever else was written to it.
std::optional<int> descriptor_named(std::string_view name) {
  if (name == "-" || name == "/dev/stdout") return STDOUT_FILENO;
  if (name == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    int fd = -1;
    if (name.starts_with(folder) && std::from_chars(name.begin() + folder.size(), name.end(), fd).ptr == name.end())
      return fd;
  }
  return std::nullopt;
}

bool names_standard_output(const std::string& name) { return descriptor_named(name) == STDOUT_FILENO; }

fs::path resolved(const fs::path& path, std::error_code& error) {
  const fs::path absolute = fs::absolute(path, error);
  return error ? absolute : fs::weakly_canonical(absolute, error);
}

}  // namespace

OutputFile::OutputFile(const std::string& name, const std::optional<FileKind>& kind)
    : name_(name), standard_output_(names_standard_output(name)) {
  if (standard_output_) return;
  const auto unwritable = [&](int code) {
    return usage_error(fmt::format("cannot write '{}': {}", name, errno_text(code)),
                       "name a file in a directory that exists, has room and is writable; '-' is standard output");
  };

  if (const std::optional<int> fd = descriptor_named(name)) {
    stream_ = Fd(fcntl(*fd, F_DUPFD_CLOEXEC, 0));
    if (!stream_.valid() || (fcntl(*fd, F_GETFL) & O_ACCMODE) == O_RDONLY) throw unwritable(EBADF);
    return;
  }
  struct stat status {};
  const bool exists = stat(name.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) throw unwritable(errno);
  if (exists && !S_ISREG(status.st_mode)) {
    // Opened without blocking, so that a named pipe with no reader is an error and not a hang.
    stream_ = Fd(open(name.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    if (!stream_.valid() || fcntl(stream_.get(), F_SETFL, 0) != 0) throw unwritable(errno);
    return;
  }

  std::error_code error;
  path_ = resolved(name, error);
  if (error) throw unwritable(error.value());
  if (exists && access(path_.c_str(), W_OK) != 0) throw unwritable(errno);
  if (const std::string_view obstacle = obstacle_to_replacing(path_); !obstacle.empty()) {
    throw usage_error(fmt::format("cannot replace '{}': {}", name, obstacle),
                      "name another file; a container needs the whole directory mounted");
  }
  if (kind) check_kind(*kind);
  Draft trial(path_);
  if (!trial.write("\n")) throw unwritable(errno);
}

void OutputFile::check_kind(const FileKind& kind) const {
  if (path_.empty()) return;
  const Fd old(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string start(!old.valid() && errno == ENOENT ? 0 : kKindBytes, '\0');
  // A file that cannot be read stays all zeros, which is no known format.
  if (const ssize_t length = read(old.get(), start.data(), start.size()); length >= 0) start.resize(length);
  check_kind_of_output(kind, name_, start);
}

bool OutputFile::is_same_as(const std::string& name) const {
  if (names_standard_output(name)) return standard_output_;
  std::error_code ignored;
  return !path_.empty() && path_ == resolved(name, ignored);
}

void OutputFile::write(std::string_view content) const {
  write_pieces([&](const Sink& sink) { sink(content); });
}

void OutputFile::write_pieces(const std::function<void(const Sink&)>& produce) const {
  const auto require = [&](bool done) {
    if (done) return;
    throw errno_error(fmt::format("cannot write '{}'", name_), "check the free space, or the reader of the pipe");
  };
  if (path_.empty()) {
    const int fd = standard_output_ ? STDOUT_FILENO : stream_.get();
    produce([&](std::string_view piece) { require(write_all(fd, piece)); });
    return;
  }
  Draft draft(path_);
  require(draft.write(""));
  produce([&](std::string_view piece) { require(draft.write(piece)); });
  require(draft.replace_target());
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    pollfd descriptor{.fd = fd, .events = POLLOUT, .revents = 0};
    if (poll(&descriptor, 1, kPatienceAfterInterruptMs) <= 0) {
      errno = EINTR;
      if (caught_signal() != 0) return false;
      continue;
    }
    // A pipe that has room takes this much without blocking.
    const ssize_t written = write(fd, bytes.data(), std::min<size_t>(bytes.size(), PIPE_BUF));
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace rackgauge
