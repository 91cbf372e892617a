#include "bench/culprits/culprit_watch.h"

#include "base/cgroup_limits.h"
#include "base/safe_text.h"

namespace rackgauge {
namespace {

// "/batch/job7", from "fs/cgroup/cpu/batch/job7" or "fs/cgroup/batch/job7".
std::string cgroup_name(std::string_view folder, bool is_version_1) {
  folder.remove_prefix(std::min(std::string_view(is_version_1 ? "fs/cgroup/cpu" : "fs/cgroup").size(), folder.size()));
  return folder.empty() ? "/" : terminal_text(folder);
}

bool share_a_cpu(const CpuList& cpus, const CpuList& peers_cpus) {
  return std::set(cpus.begin(), cpus.end()).size() < cpus.size() ||
         std::ranges::find_first_of(cpus, peers_cpus) != cpus.end();
}

// The coarse clock moves once a tick.
double ticks_in(Nanos time) {
  timespec tick{.tv_nsec = kMillisecond};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return static_cast<double>(time) / static_cast<double>(std::max<Nanos>(tick.tv_nsec, kMillisecond));
}

}  // namespace

CulpritWatch::CulpritWatch(const Machine& machine, CpuList cpus, CpuList peers_cpus, bool workers_leave_cpus,
                           std::optional<unsigned> spare_cpu)
    : files_(machine.files),
      cpus_(std::move(cpus)),
      peers_cpus_(std::move(peers_cpus)),
      workers_leave_cpus_(workers_leave_cpus),
      distinct_cpus_(cpus_.begin(), cpus_.end()),
      in_(machine.files),
      quota_cgroups_(CgroupLimits::read(machine.files).quota_cgroups),
      recorder_(distinct_cpus_,
                workers_leave_cpus || share_a_cpu(cpus_, peers_cpus_) ? CpuRecorder::Method::kSamples
                                                                      : CpuRecorder::Method::kSwitches,
                machine.topology, spare_cpu),
      first_(read()) {
  if (cpus_.empty()) return;
  // On hundreds of CPUs the kernel takes tens of milliseconds to print its counts, and the step need not wait for that.
  first_interrupts_ = std::async(spare_cpu ? std::launch::async : std::launch::deferred, [&machine, spare_cpu] {
    if (spare_cpu) machine.topology.prefer_for_this_thread(*spare_cpu);
    return read_interrupts(machine.files);
  });
  if (!spare_cpu) first_interrupts_.wait();
}

CulpritWatch::InterruptTexts CulpritWatch::read_interrupts(const SystemFiles& files) {
  sources::ScrapeContext in(files);
  return {std::string(in.text_if_any(in.proc, "interrupts")), std::string(in.text_if_any(in.proc, "softirqs"))};
}

CulpritWatch::Reading CulpritWatch::read() {
  Reading reading{monotonic_ns()};
  for (const std::filesystem::path& cgroup : quota_cgroups_) {
    // Version 2 counts microseconds, and version 1 nanoseconds.
    const std::string_view stat = in_.text_if_any(in_.sys, cgroup.native(), "/cpu.stat");
    const std::optional<double> nanoseconds = sources::number_after("throttled_time", stat);
    const double time = nanoseconds.value_or(sources::number_after("throttled_usec", stat).value_or(0) * kMicrosecond);
    reading.cgroups.push_back({cgroup_name(cgroup.native(), nanoseconds.has_value()), static_cast<Nanos>(time),
                               static_cast<uint64_t>(sources::number_after("nr_throttled", stat).value_or(0))});
  }
  const auto tick = static_cast<double>(kSecond) / static_cast<double>(sysconf(_SC_CLK_TCK));
  for (std::string_view rest = in_.text_if_any(in_.proc, "stat"); rest.starts_with("cpu");) {
    std::string_view line = sources::take_line(rest);
    const auto cpu = parse_number<unsigned>(sources::digits_after("cpu", sources::take_word(line)));
    if (!cpu || !distinct_cpus_.contains(*cpu)) continue;
    std::array<Nanos, 8> times{};
    for (Nanos& time : times) time = static_cast<Nanos>(sources::take_number(line).value_or(0) * tick);
    const auto [user, nice, system, idle, iowait, irq, softirq, steal] = times;
    reading.cpus[*cpu] = {user + nice + system + irq + softirq, steal};
  }
  return reading;
}

void CulpritWatch::read_workers() {
  for (const ThreadUsage& first : workers_->threads()) {
    const std::string task = fmt::format("/proc/self/task/{}/", first.id);
    std::string_view schedstat = in_.text_if_any(task, "schedstat");
    workers_ran_ += std::max<Nanos>(static_cast<Nanos>(sources::take_number(schedstat).value_or(0)) - first.cpu, 0);
    if (const auto sleeps = sources::number_after("voluntary_ctxt_switches:", in_.text_if_any(task, "status")))
      workers_sleeps_ += *sleeps - static_cast<double>(first.voluntary_switches);
  }
}

void CulpritWatch::stop() {
  if (last_) return;
  last_ = read();
  read_workers();
  occupancies_ = recorder_.finish();
}

CpuInterrupts CulpritWatch::interrupts_on(unsigned cpu, Nanos sample_period, bool is_paced) {
  constexpr double kStrayTimersPerSecond = 50;
  // A worker that sleeps more often than this is woken by its messages, unless it keeps a schedule.
  constexpr double kMostTimeoutsPerSecond = 1000;
  if (!last_interrupts_) last_interrupts_ = read_interrupts(files_);
  const Nanos length = last_.value().time - first_.time;
  const double sleeps = workers_sleeps_ / static_cast<double>(distinct_cpus_.size());
  const double timeouts = is_paced || sleeps < kMostTimeoutsPerSecond * to_seconds(length) ? sleeps : 0;
  const double samples = sample_period > 0 ? to_seconds(length) / to_seconds(sample_period) : 0;
  return {interrupts_between(first_interrupts_.get().hard, last_interrupts_->hard, cpu),
          interrupts_between(first_interrupts_.get().soft, last_interrupts_->soft, cpu),
          ticks_in(length) + kStrayTimersPerSecond * to_seconds(length) + samples + timeouts, 1.1 * sleeps};
}

CpuEvidence CulpritWatch::evidence_for(unsigned cpu, const Span& window, bool is_paced) {
  Reading& last = last_.value();
  CpuEvidence evidence{.cpu = cpu,
                       .length = last.time - first_.time,
                       .window = {window.start, std::min(window.end, last.time)},
                       .workers_sleep = workers_leave_cpus_,
                       .workers = std::max<size_t>(cpus_.size(), 1),
                       .own_pid = getpid(),
                       .unnamed_reason = recorder_.refusal(),
                       .others_ran = -workers_ran_,
                       .steal = last.cpus[cpu].steal - first_.cpus[cpu].steal};
  if (const auto recorded = occupancies_.find(cpu); recorded != occupancies_.end()) {
    evidence.occupancy = &recorded->second;
    evidence.unnamed_reason =
        cpu::is_in_first_pid_namespace()
            ? ""
            : "the process is outside rackgauge's PID namespace: run in the host's namespace to name it";
  }
  if (std::ranges::count(cpus_, cpu) > 1) evidence.shared_with = OwnProcess::kThisEnd;
  if (std::ranges::count(peers_cpus_, cpu) > 0) evidence.shared_with = OwnProcess::kOtherEnd;
  for (const unsigned each : distinct_cpus_) evidence.others_ran += last.cpus[each].busy - first_.cpus[each].busy;
  for (size_t index = 0; index < last.cgroups.size(); ++index) {
    const Throttling& before = first_.cgroups[index];
    const Throttling& after = last.cgroups[index];
    if (after.time - before.time > evidence.throttling.time)
      evidence.throttling = {after.cgroup, after.time - before.time,
                             std::max<uint64_t>(after.periods - before.periods, 1)};
  }
  const Nanos period = evidence.occupancy != nullptr ? evidence.occupancy->sample_period : 0;
  evidence.interrupts = [=, this] { return interrupts_on(cpu, period, is_paced); };
  return evidence;
}

EndCulprits CulpritWatch::summary() const {
  EndCulprits end{.pid = getpid(), .reason = recorder_.refusal()};
  for (const auto& [cpu, occupancy] : occupancies_) end.lost_records += occupancy.lost_records;
  return end;
}

}  // namespace rackgauge
