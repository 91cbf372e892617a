#include "cpu/count/kernel.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <vector>

#include "base/time.h"

namespace rackgauge::cpu {

Kernel& Kernel::real() {
  static Kernel kernel;
  return kernel;
}

Fd open_event(perf_event_attr attributes, AttachPoint place, int leader) {
  attributes.size = sizeof attributes;
  const unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
  return Fd(static_cast<int>(syscall(SYS_perf_event_open, &attributes, place.pid, place.cpu, leader, flags)));
}

Fd Kernel::open(const perf_event_attr& attributes, AttachPoint place, int leader) {
  perf_event_attr request = attributes;
  request.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  return open_event(request, place, leader);
}

void Kernel::enable(const Fd& leader) { ioctl(leader.get(), PERF_EVENT_IOC_ENABLE, 0); }

bool Kernel::read(const Fd& leader, std::span<CounterValues> members) {
  enum Word { kCount, kEnabled, kRunning, kFirstValue };
  thread_local std::vector<uint64_t> words;
  words.resize(kFirstValue + members.size());
  const auto bytes = static_cast<ssize_t>(words.size() * sizeof words[0]);
  // While a child exits, its copy of the group is incomplete for a moment.
  constexpr int kTries = 100;
  ssize_t got = ::read(leader.get(), words.data(), bytes);
  for (int attempt = 1; got < 0 && errno == ECHILD && attempt < kTries; ++attempt) {
    sleep_for(100 * kMicrosecond);
    got = ::read(leader.get(), words.data(), bytes);
  }
  if (got != bytes) return false;
  for (size_t index = 0; index < members.size(); ++index)
    members[index] = {words[kFirstValue + index], words[kEnabled], words[kRunning]};
  return true;
}

}  // namespace rackgauge::cpu
