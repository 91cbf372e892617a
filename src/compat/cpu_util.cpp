#include "compat/cpu_util.h"

#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/text.h"

namespace rackgauge::compat {
namespace {

// Returns whether all of `length` passed.
bool sleep_unless_stopped(const std::stop_token& stop, Nanos length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::nanoseconds(length), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

std::optional<CpuTicks> CpuTicks::parse(std::string_view stat) {
  // The first line starts "cpu  USER NICE SYSTEM IDLE".
  std::vector<std::string_view> words = split(stat.substr(0, stat.find('\n')), ' ');
  std::erase(words, "");
  if (words.size() < 5 || words[0] != "cpu") return std::nullopt;
  const auto user = parse_number<uint64_t>(words[1]);
  const auto idle = parse_number<uint64_t>(words[4]);
  return user && idle ? std::optional(CpuTicks{*user, *idle}) : std::nullopt;
}

std::optional<double> CpuTicks::percent_since(const CpuTicks& earlier) const {
  // The sums fall when a CPU goes offline.
  if (user < earlier.user || idle < earlier.idle) return std::nullopt;
  const auto busy = static_cast<double>(user - earlier.user);
  const double all = busy + static_cast<double>(idle - earlier.idle);
  return all > 0 ? std::optional(100 * (busy / all)) : std::nullopt;
}

CpuUtilMeter::CpuUtilMeter(SystemFiles files, Nanos warmup, Nanos window)
    : thread_([this, files = std::move(files), warmup, window](const std::stop_token& stop) {
        if (!sleep_unless_stopped(stop, warmup)) return;
        const std::optional<CpuTicks> before = CpuTicks::parse(files.read_proc("stat"));
        sleep_unless_stopped(stop, window);
        const std::optional<CpuTicks> after = CpuTicks::parse(files.read_proc("stat"));
        if (before && after) percent_ = after->percent_since(*before);
      }) {}

std::optional<double> CpuUtilMeter::finish() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
  return percent_;
}

}  // namespace rackgauge::compat
