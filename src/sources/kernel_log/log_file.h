// Reads /dev/kmsg, a saved log or a pipe, without ever waiting.
#pragma once

#include "base/fd.h"
#include "sources/kernel_log/scanner.h"

namespace rackgauge::sources {

inline constexpr const char* kKmsgPath = "/dev/kmsg";

// An invalid descriptor, with errno, if it cannot be opened.
Fd open_kernel_log(const std::string& path);

enum class LogRead {
  kMore,
  kEnd,     // For now: /dev/kmsg and a growing file will have more later.
  kFailed,  // See errno.
};

// Gives the scanner one record of /dev/kmsg, or one piece of a file.
LogRead read_log_piece(const Fd& file, LogScanner& scanner);

}  // namespace rackgauge::sources
