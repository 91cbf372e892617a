#include "load/waiting.h"

#include <fcntl.h>

#include "base/fd.h"

namespace rackgauge {

Nanos RealTime::queued_time() {
  thread_local const Fd file(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
  std::array<char, 80> text{};
  char* const end = text.data() + std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0);
  // The second number of schedstat is the time spent on a run queue.
  const char* const space = std::find(text.data(), end, ' ');
  Nanos queued = 0;
  if (space != end) std::from_chars(space + 1, end, queued);
  return queued;
}

}  // namespace rackgauge
