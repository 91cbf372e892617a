#include "profile/record/trials.h"

#include <cerrno>

#include "cpu/count/refusals.h"
#include "cpu/layout.h"
#include "cpu/sample/records.h"
#include "cpu/sample/ring.h"

namespace rackgauge::profile {

using cpu::Obstacle;

perf_event_attr software_event(uint64_t config) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = config;
  attributes.disabled = 1;
  return attributes;
}

Trials::Trials(const cpu::Target& target, const SystemFiles& files)
    : target_(target), files_(files), cpus_(target.follows_tasks() ? cpu::online_cpus(files) : target.cpus) {
  const Stream plain{.group = {software_event(PERF_COUNT_SW_DUMMY)}, .places = places(nullptr)};
  // Before Linux 6.0, a loss is told only ahead of the next record.
  counts_losses_ = try_out(plain) != EINVAL;
  kernel_obstacle_ = obstacle_to(plain);
}

// The kernel maps an inherited event only if it names a CPU, so a task needs one on each.
std::vector<cpu::AttachPoint> Trials::places(const cpu::Pmu* pmu) const {
  if (!target_.follows_tasks()) return target_.attach_points(pmu);
  std::vector<cpu::AttachPoint> all;
  for (const unsigned cpu : cpus_) {
    if (pmu != nullptr && !pmu->cpus.empty() && std::ranges::count(pmu->cpus, cpu) == 0) continue;
    for (const pid_t task : target_.tasks) all.push_back({task, static_cast<int>(cpu)});
  }
  return all;
}

Stream Trials::completed(Stream stream) const {
  const bool on_tasks = target_.follows_tasks() && stream.kind != Stream::Kind::kWakeups;
  for (perf_event_attr& attributes : stream.group) {
    attributes.inherit = on_tasks && target_.with_children ? 1 : 0;
    attributes.read_format |= PERF_FORMAT_GROUP | (counts_losses_ ? cpu::kFormatLost : 0);
  }
  stream.group.front().enable_on_exec = on_tasks && target_.starts_at_exec ? 1 : 0;
  return stream;
}

int Trials::try_out(Stream stream) {
  stream = completed(std::move(stream));
  stream.group.front().enable_on_exec = 0;
  int error = ESRCH;
  // A thread may have ended since it was listed.
  for (auto place = stream.places.begin(); error == ESRCH && place != stream.places.end(); ++place) {
    int leader = -1;
    for (perf_event_attr& attributes : stream.group) {
      const Fd& trial = events_.emplace_back(cpu::open_recording_event(attributes, *place, leader));
      error = trial.valid() ? 0 : errno;
      if (error != 0) break;
      if (leader < 0) leader = trial.get();
    }
  }
  return error;
}

std::optional<Obstacle> Trials::obstacle_to(const Stream& stream) {
  if (stream.places.empty())
    return Obstacle{Obstacle::Code::kUnsupported, "the event's PMU is on none of the chosen CPUs", "choose other CPUs"};
  const int error = try_out(stream);
  if (error == 0) return std::nullopt;
  return cpu::explain_refusal(error, stream.places.front(), stream.group.back().exclude_kernel != 0,
                              stream.places.size() * stream.group.size(), files_);
}

}  // namespace rackgauge::profile
