#pragma once

#include <string_view>

#include "base/error.h"
#include "view/text/style.h"

namespace rackgauge::cli {

// Standard output or standard error, unbuffered. A failed write does not stop a measurement; it is
// remembered for check_written().
class Console {
 public:
  explicit Console(int fd);

  bool is_terminal() const { return terminal_; }
  // Colour only on a terminal, and not under NO_COLOR.
  Style style() const { return style_; }

  // Returns whether it was written.
  bool print(std::string_view text);
  // Drops the text if nobody is reading and the pipe is full. Safe from any thread.
  void print_if_ready(std::string_view text) const;
  void print_error(const Error& error);

  // The errno of the last write that failed, or 0.
  int write_error() const { return write_error_; }
  // Throws if anything was lost, other than to a reader that chose to stop, such as `head` or a closed terminal.
  void check_written() const;

 private:
  int fd_;
  bool terminal_;
  Style style_;
  int write_error_ = 0;
};

}  // namespace rackgauge::cli
