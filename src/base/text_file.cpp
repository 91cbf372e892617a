#include "base/text_file.h"

#include <fcntl.h>

#include <array>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge {

std::string_view utf8_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    throw Error("is in UTF-16", "save it as UTF-8, or convert it with 'iconv -f UTF-16 -t UTF-8'");
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes) {
  constexpr Nanos kPipeTimeout = kMinute;
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) throw errno_error("cannot be read");
  const Deadline deadline = Deadline::after(kPipeTimeout);
  std::string bytes;
  std::array<char, 64 * kKiB> piece{};
  for (ssize_t size = -1; size != 0;) {
    if (!wait_readable(file.get(), deadline))
      throw Error("has not come to its end within " + format_time(kPipeTimeout));
    size = read(file.get(), piece.data(), piece.size());
    if (size < 0 && errno != EAGAIN) throw errno_error("cannot be read");
    bytes.append(piece.data(), std::max<ssize_t>(size, 0));
    if (bytes.size() > most_bytes) throw Error("is over the limit of " + format_size(most_bytes));
  }
  return std::string(utf8_text(bytes));
}

}  // namespace rackgauge
