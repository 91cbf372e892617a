#include "sources/kernel_log/log_file.h"

#include <fcntl.h>

#include <cerrno>

#include "base/units.h"

namespace rackgauge::sources {

Fd open_kernel_log(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
}

LogRead read_log_piece(const Fd& file, LogScanner& scanner) {
  // It is left unset, since /dev/kmsg fills only a line's worth at a time.
  std::array<char, 64 * kKiB> piece;
  const ssize_t size = read(file.get(), piece.data(), piece.size());
  if (size > 0) scanner.add({piece.data(), static_cast<size_t>(size)});
  // EPIPE says that the kernel overwrote records before they were read. The next read gives the oldest that is left.
  if (size > 0 || (size < 0 && (errno == EPIPE || errno == EINTR))) return LogRead::kMore;
  return size == 0 || errno == EAGAIN ? LogRead::kEnd : LogRead::kFailed;
}

}  // namespace rackgauge::sources
