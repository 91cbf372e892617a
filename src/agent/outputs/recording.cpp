#include "agent/outputs/recording.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/outputs/json_line.h"

namespace rackgauge::agent {
namespace {

class Recording {
 public:
  Recording(std::string name, std::shared_ptr<const Event> reader_left)
      : name_(std::move(name)), reader_left_(std::move(reader_left)) {
    reopen();
  }

  ExportResult append(const std::string& line) {
    struct stat named {};
    // A log rotator may have moved it away.
    if (is_file_ && name_ != "-" && (stat(name_.c_str(), &named) != 0 || named.st_ino != inode_)) {
      try {
        reopen();
      } catch (const Error& error) {
        return {error.what()};
      }
    }
    const off_t size = is_file_ ? lseek(file_.get(), 0, SEEK_END) : 0;
    for (std::string_view rest = line; !rest.empty();) {
      const ssize_t written = write(file_.get(), rest.data(), rest.size());
      if (written < 0) return give_up(errno, size);
      rest.remove_prefix(written);
    }
    return {};
  }

 private:
  ExportResult give_up(int code, off_t size) const {
    if (code == EPIPE && name_ == "-") reader_left_->set();
    const bool is_whole =
        !is_file_ || (ftruncate(file_.get(), size) == 0 && lseek(file_.get(), size, SEEK_SET) == size);
    return {fmt::format("cannot write '{}': {}{}", name_, errno_text(code),
                        is_whole ? "" : ", and part of a line is left")};
  }

  void reopen() {
    Fd file(name_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(name_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    struct stat status {};
    if (!file.valid() || fstat(file.get(), &status) != 0 || write(file.get(), "", 0) != 0) {
      throw usage_error(fmt::format("cannot write '{}': {}", name_, errno_text(errno)),
                        "name a file in a folder that exists and is writable; '-' is standard output");
    }
    is_file_ = S_ISREG(status.st_mode);
    if (is_file_ && name_ != "-" && status.st_size > 0) prepare_to_append(file, status.st_size);
    inode_ = status.st_ino;
    file_ = std::move(file);
  }

  void prepare_to_append(const Fd& file, off_t size) const {
    std::string start(std::min<size_t>(kLineStart.size(), size), '\0');
    char last = 0;
    if (pread(file.get(), start.data(), start.size(), 0) < 0 || !kLineStart.starts_with(start))
      throw usage_error(fmt::format("'{}' is not a recording, so nothing is added to it", name_), "name another file");
    // After a power cut, the last line may be cut short.
    if (pread(file.get(), &last, 1, size - 1) == 1 && last != '\n' && write(file.get(), "\n", 1) != 1)
      throw errno_error(fmt::format("cannot write '{}'", name_), "check the free space");
  }

  std::string name_;
  std::shared_ptr<const Event> reader_left_;
  Fd file_;
  bool is_file_ = false;
  ino_t inode_ = 0;
};

}  // namespace

ExportFunction record_to(const std::string& name, const RecordingSettings& settings, const HostInfo& host,
                         std::shared_ptr<const Event> reader_left, const Log& /*log*/) {
  return [recording = std::make_shared<Recording>(name, std::move(reader_left)), host,
          keys = settings.dynolog_keys ? std::make_shared<DynologKeys>() : nullptr](const SampleBatch& batch) {
    return recording->append(json_line(batch, host, keys.get()));
  };
}

}  // namespace rackgauge::agent
