#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/socket.h"

namespace rackgauge::cli {

// A file or socket would otherwise get the number of one that was closed, and the table with it. What stands in
// fails as a closed one does, and is closed again in a program that we run.
inline void reserve_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/", O_PATH | O_CLOEXEC);
  }
}

// A program that we run would inherit these changes, so it is forked first.
inline void set_up_process() {
  reserve_standard_descriptors();
  // A closed pipe or a file-size limit must be an error that we can report, and must not cost the other outputs.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  raise_open_file_limit();
}

}  // namespace rackgauge::cli
