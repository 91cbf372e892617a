#include "runner/text_file.h"

#include <fcntl.h>

namespace rackgauge::cli {
namespace {

// Only a regular file has a name that another could share.
bool is_regular(const OutputFile& place, const std::string& name) {
  return !place.is_standard_output() && place.is_same_as(name);
}

// People append to logs of their own, so any plain text will do.
void check_appending(const std::string& name, const FileKind& kind) {
  const Fd old(open(name.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(kKindBytes, '\0');
  start.resize(std::max<ssize_t>(read(old.get(), start.data(), start.size()), 0));
  const std::optional<FileKind> found = FileKind::of_contents(start);
  // A log's lines may begin with a bracket, as JSON does.
  const bool is_plain = !found || found == kind || found == FileKind::csv("") || trim(start).starts_with('[');
  if (!is_plain || start.find('\0') != std::string::npos) {
    throw usage_error(
        fmt::format("'{}' is not a plain text file, so rackgauge will not append to it", terminal_text(name)),
        "name another file");
  }
  check_kind_of_output(kind, name, "");
}

}  // namespace

TextFile::TextFile(Files& files, const std::string& option, std::string name, const FileKind& kind, bool append)
    : name_(std::move(name)),
      append_(append),
      place_(files.writes(option, name_, append ? std::nullopt : std::optional(kind))) {
  if (append && is_regular(place_, name_)) check_appending(name_, kind);
}

void TextFile::write(std::string_view text) {
  if (failure_) return;
  try {
    if (!is_regular(place_, name_) && !file_.valid()) return place_.write(text);
    if (!file_.valid())
      file_ = Fd(open(name_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (append_ ? 0 : O_TRUNC), 0666));
    if (!file_.valid() || !write_all(file_.get(), text))
      throw errno_error(fmt::format("cannot write '{}'", name_), "check the free space");
  } catch (const Error& error) {
    failure_ = error;
  }
}

void TextFile::check_written() const {
  if (failure_) throw Error(*failure_);
}

}  // namespace rackgauge::cli
