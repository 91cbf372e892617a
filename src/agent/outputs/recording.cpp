#include "agent/outputs/recording.h"

#include <malloc.h>

#include "agent/outputs/json_line.h"
#include "agent/outputs/recording_file.h"
#include "agent/outputs/recording_rotation.h"
#include "base/recording_format.h"
#include "base/safe_text.h"

namespace rackgauge::agent {
namespace {

// Keeps a file open under one name, through our own rotations and those of other programs.
class Recording {
 public:
  Recording(std::string name, Rotation rotation, std::string host, std::shared_ptr<const Event> reader_left)
      : name_(std::move(name)), rotation_(rotation), host_(std::move(host)), reader_left_(std::move(reader_left)) {
    reopen();
    if (!rotation_.is_on()) return;
    if (access(path_.parent_path().c_str(), W_OK) != 0)
      throw usage_error(fmt::format("cannot rotate '{}': {}", name_, errno_text(errno)), "make its directory writable");
    delete_old_pieces();
  }

  // Lines for the log, since the last call. A Recording may outlive the agent's log, so it never writes there itself.
  std::vector<std::string> take_log_lines() { return std::exchange(log_lines_, {}); }

  ExportResult append(const std::string& line) {
    const Nanos now = time_of_line(line).value_or(unix_ns());
    try {
      if (!file_ || file_->is_stale()) reopen();
      // A clock that was set back must not put off the rotation.
      const bool is_old = rotation_.age && started_ && std::abs(now - *started_) >= *rotation_.age;
      if (is_old || cannot_rotate_ || !file_->append(line, rotation_.bytes.value_or(UINT64_MAX))) {
        rotate(now);
        file_->append(line);
      }
    } catch (const std::exception& error) {
      if (name_ == "-" && file_->has_lost_its_reader()) reader_left_->set();
      return {error.what()};
    }
    if (!started_) started_ = now;
    // Looking into compressed files takes more memory than all else here, and malloc would keep it.
    if (std::exchange(has_opened_, false)) malloc_trim(0);
    return {};
  }

 private:
  void reopen() {
    file_.reset();
    started_.reset();
    cannot_rotate_ = false;
    RecordingFile file(name_, rotation_.is_on());
    if (file.is_regular() && name_ != "-") path_ = std::filesystem::weakly_canonical(name_);
    const std::optional<uint64_t> cut = file.repair();
    if (!cut) {
      const std::filesystem::path aside = move_to_piece(path_, unix_ns(), "-damaged");
      warn(
          fmt::format("'{}' is damaged, so it is kept as '{}', and a new recording is started", name_, aside.native()));
      return replace(file);
    }
    if (*cut > 0)
      warn(fmt::format("removed {} of an incomplete sample from the end of '{}'", counted(*cut, "byte"), name_));
    if (rotation_.is_on()) started_ = first_sample_time(name_);
    file_ = std::move(file);
    has_opened_ = true;
  }

  // `moved` has just lost its name.
  void replace(const RecordingFile& moved) {
    RecordingFile file(name_, rotation_.is_on());
    if (!file.repair()) throw Error(fmt::format("another program is writing '{}'", name_), "name another file");
    file.take_mode_of(moved);
    file_ = std::move(file);
    has_opened_ = true;
    started_.reset();
  }

  // A file that cannot be renamed grows on, since samples matter more than the bounds.
  void rotate(Nanos now) {
    std::filesystem::path piece;
    try {
      piece = move_to_piece(path_, started_.value_or(now));
    } catch (const Error& error) {
      if (!std::exchange(cannot_rotate_, true))
        warn(fmt::format("{}, so the file keeps growing; {}", error.what(), error.hint()));
      return;
    }
    cannot_rotate_ = false;
    // First, since that may make the room for the new file.
    delete_old_pieces(piece);
    replace(*std::exchange(file_, std::nullopt));
  }

  // `newest` stays whatever its name, which may be from a clock that was set back.
  void delete_old_pieces(const std::filesystem::path& newest = {}) {
    if (!rotation_.kept) return;
    std::vector<std::filesystem::path> pieces = own_pieces(path_, host_, file_->owner());
    std::ranges::stable_partition(pieces, [&](const std::filesystem::path& piece) { return piece != newest; });
    for (size_t index = 0; index + *rotation_.kept < pieces.size(); ++index) {
      if (unlink(pieces[index].c_str()) != 0)
        warn(fmt::format("cannot delete '{}': {}", pieces[index].native(), errno_text(errno)));
    }
  }

  void warn(const std::string& text) { log_lines_.push_back("warning: " + terminal_text(text)); }

  std::string name_;
  Rotation rotation_;
  std::string host_;
  std::shared_ptr<const Event> reader_left_;
  std::vector<std::string> log_lines_;
  std::optional<RecordingFile> file_;  // None while it cannot be opened.
  std::filesystem::path path_;         // With links resolved: a link stays, and the file that it leads to is rotated.
  std::optional<Nanos> started_;       // The time of its first sample.
  bool cannot_rotate_ = false;
  bool has_opened_ = false;  // Since the last line.
};

}  // namespace

ExportFunction record_to(const std::string& name, const RecordingSettings& settings, const HostInfo& host,
                         std::shared_ptr<const Event> reader_left, const Log& log) {
  const Rotation rotation = name == settings.file ? settings.rotation : Rotation();
  const auto recording = std::make_shared<Recording>(name, rotation, host.name, std::move(reader_left));
  for (const std::string& line : recording->take_log_lines()) log(line);
  return [recording, host,
          keys = settings.dynolog_keys ? std::make_shared<DynologKeys>() : nullptr](const SampleBatch& batch) {
    ExportResult result = recording->append(json_line(batch, host, keys.get()));
    result.log_lines = recording->take_log_lines();
    return result;
  };
}

}  // namespace rackgauge::agent
