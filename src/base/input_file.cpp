#include "base/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace rackgauge {

InputFile::InputFile(const std::filesystem::path& path) {
  const std::string action = fmt::format("cannot read '{}'", printable(path.native()));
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
}

InputFile::~InputFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace rackgauge
