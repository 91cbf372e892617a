#include "runner/console.h"

#include <fmt/core.h>
#include <poll.h>

#include <cerrno>

#include "base/environment.h"
#include "base/output_file.h"

namespace rackgauge::cli {

Console::Console(int fd)
    : fd_(fd),
      terminal_(isatty(fd) == 1),
      style_{.colour = terminal_ && environment("NO_COLOR").empty() && environment("TERM") != "dumb"} {}

bool Console::print(std::string_view text) {
  const bool written = write_all(fd_, text);
  if (!written) write_error_ = errno;
  return written;
}

void Console::print_if_ready(std::string_view text) const {
  pollfd descriptor{.fd = fd_, .events = POLLOUT, .revents = 0};
  if (poll(&descriptor, 1, 0) == 1) write_all(fd_, text);
}

void Console::print_error(const Error& error) {
  print(fmt::format("{} {}\n", style_.bad("rackgauge:"), error.what()));
  if (!error.hint().empty()) print(fmt::format("hint: {}\n", error.hint()));
}

void Console::check_written() const {
  const bool reader_left = write_error_ == EPIPE || (terminal_ && write_error_ == EIO);
  if (write_error_ != 0 && !reader_left) {
    throw Error("cannot write the output: " + errno_text(write_error_), "check where it is redirected to");
  }
}

}  // namespace rackgauge::cli
