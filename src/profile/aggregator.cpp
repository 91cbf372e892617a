#include "profile/aggregator.h"

#include "base/arch.h"
#include "profile/proc_files.h"

namespace rackgauge::profile {
namespace {

constexpr size_t kMostExiting = 4096;
// The kernel lets a throttled event go on at its next tick, or when its thread next runs.
constexpr Nanos kLongestTick = 10 * kMillisecond;

}  // namespace

Aggregator::Aggregator(const std::vector<RingSource>& sources, const cpu::Target& target,
                       ThreadTracker::Settings settings, ProfileResult& result)
    : target_(target), settings_(settings), result_(result) {
  for (const RingSource& source : sources) rings_.push_back({source, settings.start});
}

bool Aggregator::meet(ThreadTracker::Task task) {
  if (threads_.name(task.tid) != nullptr) return true;
  if (task.tid <= 0 || exiting_.contains(task.tid)) return false;
  const std::string name = SystemFiles().read_proc(fmt::format("{}/comm", task.tid));
  threads_.add(task, name.empty() ? "[unknown]" : name);
  return true;
}

void Aggregator::meet_running_threads() {
  if (target_.starts_at_exec) return;
  for (const pid_t tid : target_.tasks) {
    const std::optional<TaskStatus> status = read_task_status(tid);
    if (!status || status->state == 'Z' || !meet({status->pid, tid})) continue;
    symbolizer_.introduce(status->pid);
    threads_.found(tid, status->state == 'R' ? ThreadState::kRunning : ThreadState::kBlocked);
    // No switch will show the stack of a thread that is stuck.
    if (settings_.keeps_waits) look_at({status->pid, tid});
  }
}

void Aggregator::look_at(ThreadTracker::Task task) {
  if (const std::optional<BlockedThread> thread = look_at_blocked_thread(task.tid, kLargestStackCopy))
    threads_.saw_blocked(task.tid, thread->time, symbolizer_.trace(task.pid, thread->registers, thread->stack).id);
}

Deadline Aggregator::look_at_blocked_threads() {
  if (!settings_.estimates_waits) return Deadline::after(kSecond);
  if (!next_look_.expired()) return next_look_;
  next_look_ = Deadline::after(kLookPeriod);
  for (const ThreadTracker::Task task : threads_.worth_a_look(monotonic_ns())) look_at(task);
  return next_look_;
}

void Aggregator::add(const QueuedRecord& queued) {
  Ring& ring = rings_[queued.ring];
  std::visit([&](const auto& body) { on(ring, queued.record, body); }, queued.record.body);
  ring.last_record = queued.time();
}

std::string Aggregator::name_of(const cpu::Record& record, const cpu::SampleRecord& sample) const {
  if (const std::string* name = threads_.name(record.tid)) return *name;
  if (const auto found = exiting_.find(record.tid); found != exiting_.end()) return found->second;
  if (record.tid != 0) return "[exiting]";
  return sample.user_registers.empty() ? "swapper" : "[outside this PID namespace]";
}

void Aggregator::add_counts(Ring& ring, pid_t tid, const cpu::SampleRecord& sample,
                            std::vector<uint64_t>& counts) const {
  const Stream& stream = *ring.source.stream;
  const uint64_t period = sample.period != 0 ? sample.period : stream.group.front().sample_period;
  counts.resize(result_.events.size());
  counts[stream.events.front()] += period;
  const size_t stride = sample.group_words.size() / stream.events.size();
  if (stride == 0) return;
  GroupReading& last = ring.readings[target_.follows_tasks() ? tid : 0];
  last.totals.resize(stream.events.size());
  const auto take_gain = [&](size_t member) {
    const uint64_t total = sample.group_words[member * stride];
    return total - std::min(std::exchange(last.totals[member], total), total);
  };
  // After a gap the counts cover many periods, and this sample stands for only one.
  const uint64_t leaders_gain = take_gain(0);
  const bool follows_gap = std::exchange(last.gaps, ring.gaps) != ring.gaps && leaders_gain > period;
  for (size_t member = 1; member < stream.events.size(); ++member) {
    const Uint128 gain = take_gain(member);
    counts[stream.events[member]] += static_cast<uint64_t>(follows_gap ? gain * period / leaders_gain : gain);
  }
}

void Aggregator::on(Ring& ring, const cpu::Record& record, const cpu::SampleRecord& sample) {
  const Stream& stream = *ring.source.stream;
  if (stream.kind == Stream::Kind::kWakeups) {
    pid_t woken = 0;
    if (sample.raw.size() < stream.woken_tid_offset + sizeof woken) return;
    std::memcpy(&woken, &sample.raw[stream.woken_tid_offset], sizeof woken);
    return threads_.woken(woken, record.time);
  }
  const bool is_followed = meet({record.pid, record.tid});
  if (stream.kind == Stream::Kind::kWaits) {
    if (is_followed) threads_.will_wait_at(record.tid, symbolizer_.trace(record.pid, sample).id);
    return;
  }
  const Trace trace = is_followed ? symbolizer_.trace(record.pid, sample) : symbolizer_.trace_of_kernel(sample);
  ProfileResult::Stack& stack = table_[table_.stack(trace.id, name_of(record, sample), ThreadState::kRunning)];
  add_counts(ring, record.tid, sample, stack.counts);
  if (stream.events.front() != 0) return;
  ++stack.samples;
  ++result_.samples;
  if (!trace.is_whole) ++result_.truncated_samples;
  threads_.saw_running(record.tid, record.time, ring.source.cpu, trace.id);
}

void Aggregator::on(Ring& ring, const cpu::Record& record, const cpu::SwitchRecord& change) {
  if (!meet({record.pid, record.tid})) return;
  if (change.is_out) return threads_.switched_out(record.tid, record.time, ring.source.cpu, change.was_preempted);
  threads_.switched_in(record.tid, record.time, ring.source.cpu);
}

void Aggregator::on(Ring& /*ring*/, const cpu::Record& record, const cpu::MapRecord& map) {
  if (meet({record.pid, record.tid})) symbolizer_.map(record.pid, map);
}

void Aggregator::on(Ring& ring, const cpu::Record& record, const cpu::NameRecord& name) {
  if (name.tid <= 0) return;
  // A thread other than the first that calls exec takes over the first one's number.
  exiting_.erase(name.tid);
  threads_.add({name.pid, name.tid}, "");
  threads_.rename(name.tid, name.name);
  if (!name.is_exec) return;
  threads_.end_others({name.pid, name.tid}, record.time);
  threads_.saw_running(name.tid, record.time, ring.source.cpu, std::nullopt);
  symbolizer_.exec(name.pid);
}

void Aggregator::end_thread(const cpu::TaskRecord& task, Nanos time) {
  const std::string* name = threads_.name(task.tid);
  exiting_[task.tid] = name != nullptr ? *name : "[exiting]";
  order_of_exits_.push_back(task.tid);
  if (order_of_exits_.size() > kMostExiting) {
    exiting_.erase(order_of_exits_.front());
    order_of_exits_.pop_front();
  }
  if (threads_.end(task.tid, time)) symbolizer_.exit(task.pid);
  for (Ring& ring : rings_) ring.readings.erase(task.tid);
}

void Aggregator::on(Ring& /*ring*/, const cpu::Record& record, const cpu::TaskRecord& task) {
  if (task.tid <= 0) return;
  if (task.is_exit) return end_thread(task, record.time);
  if (target_.follows_tasks() && !target_.with_children) return;
  // If the number is in use, the exit of its last owner was lost.
  threads_.end(task.tid, record.time);
  exiting_.erase(task.tid);
  meet({task.parent_pid, task.parent_tid});
  const std::string* name = threads_.name(task.parent_tid);
  threads_.add({task.pid, task.tid}, name != nullptr ? *name : "[unknown]");
  threads_.born(task.tid, record.time);
  if (task.pid == task.tid) symbolizer_.fork(task.pid, task.parent_pid);
}

void Aggregator::on(Ring& ring, const cpu::Record& record, const cpu::LostRecord& lost) {
  const Stream::Kind kind = ring.source.stream->kind;
  (kind == Stream::Kind::kSamples ? result_.lost_samples
   : kind == Stream::Kind::kWaits ? result_.lost_wait_stacks
                                  : result_.lost_records) += lost.records;
  if (kind == Stream::Kind::kTasks) threads_.lost(ring.source.cpu, ring.last_record, record.time);
  ++ring.gaps;
}

void Aggregator::on(Ring& ring, const cpu::Record& record, const cpu::ThrottleRecord& throttle) {
  if (ring.throttled_since != 0) result_.throttled_ns += std::min(record.time - ring.throttled_since, kLongestTick);
  ring.throttled_since = throttle.begins ? record.time : 0;
  if (!throttle.begins) return;
  ++result_.throttles;
  ++ring.gaps;
}

void Aggregator::finish(Nanos end) {
  symbolizer_.finish();
  if (settings_.follows_switches) threads_.finish(end, result_);
  std::move(table_).store(result_);
}

}  // namespace rackgauge::profile
