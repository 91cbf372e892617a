#include "base/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <utility>

#include "base/fd.h"
#include "base/safe_text.h"
#include "base/text.h"

namespace rackgauge {

InputFile::InputFile(const std::filesystem::path& path) : path_(path) {
  const std::string action = fmt::format("cannot read '{}'", terminal_text(path.native()));
  // Without blocking, so that a named pipe with no writer is an error and not a hang.
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file.valid() || fstat(file.get(), &status) != 0) throw errno_error(action, "check the name and its permissions");
  if (!S_ISREG(status.st_mode)) {
    throw Error(action + ": it is not a regular file", "name a file; save what a pipe gives to one first");
  }
  if (status.st_size == 0) return;
  const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw errno_error(action, "raise the limit on address space (ulimit -v)");
  bytes_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
  identity_ = {status.st_dev, status.st_ino};
  guard_.emplace(bytes_);
}

std::optional<Error> InputFile::loss() const {
  if (!guard_) return std::nullopt;
  // A cut within a page raises no signal. The file is not kept open, since a command may read thousands.
  struct stat status {};
  const bool is_shorter = stat(path_.c_str(), &status) == 0 && std::pair(status.st_dev, status.st_ino) == identity_ &&
                          std::cmp_less(status.st_size, bytes_.size());
  if (!is_shorter && !guard_->lost_pages()) return std::nullopt;
  return Error(fmt::format("'{}' shrank, or its disk failed, while it was being read", terminal_text(path_.native())),
               "run the command again, on a copy if another program is rotating or rewriting the file");
}

void InputFile::check_whole() const {
  if (const std::optional<Error> error = loss()) throw Error(*error);
}

InputFile::~InputFile() {
  guard_.reset();
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace rackgauge
