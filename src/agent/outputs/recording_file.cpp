#include "agent/outputs/recording_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "agent/outputs/recording_repair.h"
#include "base/input_file.h"
#include "base/recording_format.h"
#include "base/safe_text.h"

namespace rackgauge::agent {
namespace {

// gzip looks back 32 KiB, which is less than a line, and so packs a recording a third as well as zstd.
constexpr auto kOtherCompressions = std::to_array<std::string_view>(
    {".gz", ".gzip", ".tgz", ".z", ".bz2", ".xz", ".lzma", ".lz", ".lz4", ".lzo", ".br", ".sz", ".zip", ".7z"});

Error not_a_recording(const std::string& name) {
  return usage_error(fmt::format("'{}' is not a recording, so nothing is added to it", name), "name another file");
}

}  // namespace

void check_recording_name(const std::string& name) {
  std::filesystem::path path = name;
  const std::string ending = to_lower(path.extension().native());
  if (std::ranges::count(kOtherCompressions, ending) == 0) return;
  throw usage_error(
      fmt::format("'{}' ends in {}, but recordings are compressed only with zstd", terminal_text(name), ending),
      fmt::format("name it '{}'; zstdcat reads that", terminal_text(path.replace_extension(".zst").native())));
}

bool is_being_recorded(const std::string& name) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(name, ignored)) return false;
  const Fd file(open(name.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  return file.valid() && flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

RecordingFile::RecordingFile(std::string name, bool is_rotated) : name_(std::move(name)) {
  check_recording_name(name_);
  if (is_named_as_zstd(name_)) compressor_.emplace();
  // Under O_APPEND, Linux would not let a line overwrite the end of its frame.
  fd_ = Fd(name_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(name_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | (compressor_ ? 0 : O_APPEND), 0666));
  if (!fd_.valid() || fstat(fd_.get(), &opened_) != 0 || write(fd_.get(), "", 0) != 0) {
    throw usage_error(fmt::format("cannot write '{}': {}", name_, errno_text(errno)),
                      "name a file in a directory that exists and is writable; '-' is standard output");
  }
  const bool needs_own_file = compressor_ || is_rotated;
  if (is_regular() && name_ != "-") {
    lock(needs_own_file);
  } else if (needs_own_file) {
    throw usage_error(
        fmt::format("'{}' is not a regular file, so it cannot be {}", name_, compressor_ ? "compressed" : "rotated"),
        "name a file; or pipe --json - into another program");
  }
}

// Some cluster file systems have no locks. That is no reason not to record.
void RecordingFile::lock(bool is_exclusive) const {
  if (flock(fd_.get(), (is_exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  throw usage_error(fmt::format("another agent is recording to '{}'", name_),
                    "stop that agent, or name another file; a compressed or rotated recording cannot be shared");
}

std::optional<uint64_t> RecordingFile::repair() {
  if (compressor_) return repair_compressed();
  if (is_regular() && name_ != "-" && size() > 0) repair_plain();
  end_ = size();
  return 0;
}

void RecordingFile::repair_plain() const {
  const uint64_t bytes = size();
  std::string start(std::min<size_t>(kRecordingStart.size(), bytes), '\0');
  if (pread(fd_.get(), start.data(), start.size(), 0) < 0) throw not_a_recording(name_);
  if (start.starts_with(kZstdMagic))
    throw usage_error(fmt::format("'{}' is compressed, so plain lines cannot be added to it", name_),
                      "end its name in .zst");
  if (!kRecordingStart.starts_with(start)) throw not_a_recording(name_);
  // After a power cut, the last line may be cut short.
  char last = 0;
  if (pread(fd_.get(), &last, 1, bytes - 1) != 1 || last == '\n') return;
  if (const int code = write_bytes("\n"); code != 0) throw write_failure(code);
}

std::optional<uint64_t> RecordingFile::repair_compressed() {
  const InputFile file(name_);
  if (file.bytes().starts_with(kRecordingStart))
    throw usage_error(fmt::format("'{}' holds plain lines, so compressed lines cannot be added to it", name_),
                      "take the .zst off its name, or name another file");
  const Repair repair = file.read([&] { return plan_repair(file.bytes()); });
  if (repair.need == Repair::Need::kOtherFile) throw not_a_recording(name_);
  if (repair.need == Repair::Need::kSetAside) return std::nullopt;
  end_ = file.bytes().size();
  if (repair.need == Repair::Need::kNothing) return 0;
  if (const int code = cut_at(repair.whole_bytes, repair.is_in_frame); code != 0) throw write_failure(code);
  return std::exchange(end_, size()) - repair.whole_bytes;
}

uint64_t RecordingFile::size() const { return is_regular() ? std::max<off_t>(lseek(fd_.get(), 0, SEEK_END), 0) : 0; }

bool RecordingFile::is_stale() const {
  if (!is_regular() || name_ == "-") return false;
  struct stat named {};
  if (stat(name_.c_str(), &named) != 0 || named.st_ino != opened_.st_ino || named.st_dev != opened_.st_dev) return true;
  if (!compressor_) return size() < end_;
  if (is_torn_ || size() != end_) return true;
  // If it was emptied just before our last write, it has its size again, but not the start of the frame.
  std::string start(kFrameStartBytes, '\0');
  return frame_offset_ &&
         (pread(fd_.get(), start.data(), start.size(), *frame_offset_) < 0 || !starts_with_our_frame(start));
}

void RecordingFile::take_mode_of(const RecordingFile& other) const {
  if (struct stat status{}; fstat(other.fd_.get(), &status) == 0) fchmod(fd_.get(), status.st_mode & ACCESSPERMS);
}

bool RecordingFile::append(std::string_view line, uint64_t most_bytes) {
  return compressor_ ? append_compressed(line, most_bytes) : append_plain(line, most_bytes);
}

bool RecordingFile::append_plain(std::string_view line, uint64_t most_bytes) {
  const uint64_t before = size();
  if (before > 0 && before + line.size() > most_bytes) return false;
  write_error_ = write_bytes(line);
  if (write_error_ != 0) throw write_failure(write_error_, !is_regular() || cut_at(before, false) == 0);
  end_ = before + line.size();
  return true;
}

bool RecordingFile::append_compressed(std::string_view line, uint64_t most_bytes) {
  const auto [bytes, starts_frame] = compressor_->add(line);
  const uint64_t offset = starts_frame ? end_ : end_ - kFrameEnd.size();
  if (end_ > 0 && offset + bytes.size() > most_bytes) {
    compressor_->end_frame();
    return false;
  }
  write_error_ = write_bytes(bytes, offset);
  if (write_error_ != 0) {
    compressor_->end_frame();
    is_torn_ = cut_at(offset, !starts_frame) != 0;
    throw write_failure(write_error_, !is_torn_);
  }
  if (starts_frame) frame_offset_ = offset;
  end_ = offset + bytes.size();
  return true;
}

int RecordingFile::write_bytes(std::string_view bytes, std::optional<uint64_t> offset) const {
  for (size_t done = 0; done < bytes.size();) {
    const std::string_view rest = bytes.substr(done);
    const ssize_t written = offset ? pwrite(fd_.get(), rest.data(), rest.size(), *offset + done)
                                   : write(fd_.get(), rest.data(), rest.size());
    if (written < 0) return errno;
    done += written;
  }
  return 0;
}

int RecordingFile::cut_at(uint64_t offset, bool is_in_frame) const {
  // The frame's end keeps the room that it had, since a full disk would not give it again.
  const auto end = static_cast<off_t>(offset + (is_in_frame ? kFrameEnd.size() : 0));
  if (ftruncate(fd_.get(), end) != 0 || lseek(fd_.get(), end, SEEK_SET) != end) return errno;
  return is_in_frame ? write_bytes(kFrameEnd, offset) : 0;
}

Error RecordingFile::write_failure(int code, bool is_whole) const {
  return Error(
      fmt::format("cannot write '{}': {}{}", name_, errno_text(code), is_whole ? "" : ", and part of a line is left"),
      "check the free space");
}

}  // namespace rackgauge::agent
