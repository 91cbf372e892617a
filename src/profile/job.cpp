#include "profile/job.h"

#include <future>

#include "counting/listings.h"
#include "profile/aggregator.h"
#include "profile/notes.h"
#include "profile/record/backlog.h"
#include "profile/record/streams.h"

namespace rackgauge::profile {
namespace {

// A record is timed before it is written, so one of another CPU may still come that is older than the newest.
constexpr Nanos kLatestRecord = 3 * kMillisecond;
// A short-lived program's files must be opened while they are still there.
constexpr Nanos kDrainPeriod = 10 * kMillisecond;

std::vector<cpu::Event> look_up_events(const Plan& plan, const cpu::Catalog& catalog, EventTables& tables,
                                       Observer& observer) {
  std::vector<cpu::Event> events;
  cpu::look_up_in_tables(plan.sources, catalog, tables, observer, [&](std::vector<cpu::Problem>&) {
    for (const std::string& list : plan.event_lists.empty() ? std::vector<std::string>{"cycles"} : plan.event_lists) {
      for (std::vector<cpu::Event>& group : catalog.get_list(list))
        std::ranges::move(group, std::back_inserter(events));
    }
  });
  for (cpu::Event& event : events) {
    // `stat` takes these two from the kernel's accounts. The clock in that mode measures the same.
    if (event.name != "user_time" && event.name != "system_time") continue;
    std::string name = std::move(event.name);
    event = catalog.get(name == "user_time" ? "cpu-clock:u" : "cpu-clock:k");
    event.name = std::move(name);
  }
  return events;
}

// Returns when it stopped.
Nanos record(cpu::Supervisor& supervisor, Recorder& recorder, Backlog& backlog) {
  while (!supervisor.is_over()) {
    const bool is_full = backlog.is_full();
    supervisor.wait(monotonic_ns() + kDrainPeriod, is_full ? -1 : recorder.descriptor());
    const Nanos now = monotonic_ns();
    if (!is_full) backlog.add(recorder.drain(), now - kLatestRecord);
  }
  recorder.stop();
  const Nanos end = monotonic_ns();
  backlog.add(recorder.drain(), 0);
  backlog.add(recorder.untold_losses(end), 0);
  return end;
}

}  // namespace

void run_profile(const Plan& plan, cpu::Child* child, ProfileResult& result, Observer& observer) {
  const cpu::Catalog catalog(plan.sources);
  const cpu::Target target = plan.subject.target(child, catalog.files());
  result.target = target.description;
  result.off_cpu = plan.off_cpu;
  Trials trials(target, catalog.files());
  Recorder recorder(choose_streams(plan, look_up_events(plan, catalog, result, observer), catalog, trials, result),
                    plan.stack_bytes, catalog.files());
  trials.close_events();

  cpu::Supervisor supervisor(plan.subject, child, catalog.files(), result);
  recorder.start();
  result.start_monotonic_ns = monotonic_ns();
  result.start_unix_ns = unix_ns();
  Aggregator aggregator(recorder.sources(), target,
                        {.start = result.start_monotonic_ns,
                         .follows_switches = plan.follows_switches(),
                         .keeps_slices = plan.keeps_slices,
                         .keeps_waits = plan.off_cpu,
                         .estimates_waits = plan.off_cpu && trials.kernel_obstacle()},
                        result);
  Backlog backlog;
  // That thread writes only the result's counts of samples, and this one only its status.
  std::future<void> aggregation = std::async(std::launch::async, [&] {
    aggregator.meet_running_threads();
    const auto add = [&](const QueuedRecord& queued) { aggregator.add(queued); };
    while (backlog.take(aggregator.look_at_blocked_threads(), add)) {
    }
  });
  Nanos end = 0;
  try {
    supervisor.start(result.start_monotonic_ns);
    end = record(supervisor, recorder, backlog);
  } catch (const std::exception& exception) {
    result.fail(as_error(exception));
  }
  backlog.add({}, kNever);
  result.program = supervisor.program();
  aggregation.get();
  if (result.error) return;

  result.window = end - result.start_monotonic_ns;
  aggregator.finish(end);
  add_notes({libdw_problem(), aggregator.lacks_kernel_symbols(), recorder.stack_bytes(),
             target.starts_at_exec ? std::optional(recorder.time_followed()) : std::nullopt},
            result);
}

}  // namespace rackgauge::profile
