#include "profile/record/streams.h"

#include "cpu/count/attributes.h"
#include "cpu/sample/ring.h"

namespace rackgauge::profile {
namespace {

Stream task_stream(bool with_switches, const Trials& trials) {
  perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY);
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  attributes.context_switch = with_switches ? 1 : 0;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  return {.group = {attributes},
          .places = trials.places(nullptr),
          .records_per_s = (with_switches ? 32 : 4) * kEventsPerSecond};
}

Stream wait_stream(const Trials& trials) {
  perf_event_attr attributes = software_event(PERF_COUNT_SW_CONTEXT_SWITCHES);
  attributes.sample_period = 1;
  attributes.exclude_idle = 1;
  ask_for_stacks(attributes);
  return {.kind = Stream::Kind::kWaits,
          .group = {attributes},
          .places = trials.places(nullptr),
          .records_per_s = kEventsPerSecond};
}

// Any task or interrupt may wake ours, so this watches whole CPUs.
std::optional<Stream> wakeup_stream(const SystemFiles& files) {
  constexpr const char* kName = "sched:sched_wakeup";
  const cpu::Tracepoints tracepoints(files);
  const std::optional<cpu::Event> event = tracepoints.find(kName);
  const std::optional<size_t> offset = tracepoints.field_offset(kName, "pid");
  if (!event || event->obstacle || !offset || !cpu::is_in_first_pid_namespace()) return std::nullopt;
  perf_event_attr attributes = cpu::make_attributes({event->encodings.front()}, true);
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_RAW;
  return Stream{.kind = Stream::Kind::kWakeups,
                .group = {attributes},
                .places = cpu::Target::on_cpus({}, files).attach_points(nullptr),
                .records_per_s = 16 * kEventsPerSecond,
                .woken_tid_offset = *offset};
}

void add_off_cpu_streams(const SystemFiles& files, Trials& trials, std::vector<Stream>& streams,
                         ProfileResult& result) {
  if (const std::optional<cpu::Obstacle>& obstacle = trials.kernel_obstacle()) {
    result.notes.push_back(
        {"estimated-waits",
         "Each thread's times are exact, but where it waited is estimated, from about 100 samples a second",
         obstacle->remedy});
  } else {
    streams.push_back(wait_stream(trials));
  }
  if (std::optional<Stream> wakeups = wakeup_stream(files); wakeups && !trials.obstacle_to(*wakeups)) {
    streams.push_back(std::move(*wakeups));
  } else {
    result.notes.push_back({"no-wakeups",
                            "A wait for a CPU that follows a wake-up counts as blocked, as wake-ups cannot be seen",
                            "run as root, outside any container"});
  }
}

}  // namespace

std::vector<Stream> choose_streams(const Plan& plan, std::vector<cpu::Event> events, const cpu::Catalog& catalog,
                                   Trials& trials, ProfileResult& result) {
  std::vector<Stream> streams = {task_stream(plan.follows_switches(), trials)};
  if (const std::optional<cpu::Obstacle> obstacle = trials.obstacle_to(streams.front()))
    throw Error(fmt::format("cannot profile {}: {}", result.target, obstacle->cause), obstacle->remedy);
  std::ranges::move(choose_samplers(plan, std::move(events), catalog, trials, result), std::back_inserter(streams));
  if (plan.off_cpu) add_off_cpu_streams(catalog.files(), trials, streams, result);
  for (Stream& stream : streams) stream = trials.completed(std::move(stream));
  return streams;
}

}  // namespace rackgauge::profile
