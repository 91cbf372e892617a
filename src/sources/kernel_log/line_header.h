// What /dev/kmsg, dmesg, journalctl and syslog put before a message. Messages are recognised only from their start, so
// that a process's name or a command line within one cannot pass for a driver's words.
#pragma once

#include "base/time.h"
#include "sources/kernel_log/cursor.h"

namespace rackgauge::sources {

enum class LogAuthor {
  kUnknown,  // The line has no header, or one of a form that is not known here.
  kKernel,
  kNetworkd,
  kOtherProgram,
};

struct LogLine {
  LogAuthor author = LogAuthor::kUnknown;
  LogCursor message;
  uint64_t repeats = 1;
  // Only a record of /dev/kmsg has these.
  std::optional<uint64_t> sequence;
  std::optional<Nanos> since_boot;
};

LogLine split_log_line(const char* text);

}  // namespace rackgauge::sources
