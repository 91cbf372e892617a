#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <optional>

#include "agent/outputs/recording_compressor.h"
#include "base/error.h"
#include "base/fd.h"

namespace rackgauge::agent {

// One open file of a recording, plain or compressed. After each call it ends with a whole line, and a compressed one
// with a whole frame, so that a reader or a crash may come at any time.
class RecordingFile {
 public:
  // "-" is standard output. Agents may share a plain file, unless one `is_rotated`. Throws a usage error if the file
  // cannot be written or is in use. Nothing may be appended before repair().
  RecordingFile(std::string name, bool is_rotated);

  // Makes what the file holds fit to be added to, and returns how many bytes were cut off its end. None if it is too
  // damaged for that. Throws a usage error if it is no recording.
  std::optional<uint64_t> repair();

  // Returns false, and writes nothing, if that would make a file that is not empty larger than `most_bytes`.
  bool append(std::string_view line, uint64_t most_bytes = UINT64_MAX);

  bool is_regular() const { return S_ISREG(opened_.st_mode); }
  uid_t owner() const { return opened_.st_uid; }
  uint64_t size() const;
  // Whether its name now means another file, or it has lost what we wrote. A log rotator does either.
  bool is_stale() const;
  bool has_lost_its_reader() const { return write_error_ == EPIPE; }
  // Gives it the permissions of `other`.
  void take_mode_of(const RecordingFile& other) const;

 private:
  void lock(bool is_exclusive) const;
  void repair_plain() const;
  std::optional<uint64_t> repair_compressed();
  bool append_plain(std::string_view line, uint64_t most_bytes);
  bool append_compressed(std::string_view line, uint64_t most_bytes);
  // Returns 0 or errno. Without an offset it appends.
  int write_bytes(std::string_view bytes, std::optional<uint64_t> offset = {}) const;
  // Returns 0 or errno.
  int cut_at(uint64_t offset, bool is_in_frame) const;
  Error write_failure(int code, bool is_whole = true) const;

  std::string name_;
  Fd fd_;
  struct stat opened_ {};
  std::optional<LineCompressor> compressor_;
  uint64_t end_ = 0;                      // The size that we left it with.
  std::optional<uint64_t> frame_offset_;  // Of the last frame that we began.
  bool is_torn_ = false;
  int write_error_ = 0;
};

// Throws a usage error if the name's ending promises a compression that we do not write.
void check_recording_name(const std::string& name);

// Whether an agent has that file open.
bool is_being_recorded(const std::string& name);

}  // namespace rackgauge::agent
