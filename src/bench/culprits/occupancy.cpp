#include "bench/culprits/occupancy.h"

#include <algorithm>
#include <utility>

namespace rackgauge {
namespace {

constexpr size_t kMostAccounts = 1024;
constexpr size_t kMostMembers = 4096;
// A longer slice stands alone, so that one which ran while the worker slept is not mixed with one that kept it waiting.
constexpr Nanos kLongestJoinedSlice = 250 * kMicrosecond;
constexpr Nanos kLongestJoinedOccupation = kMillisecond;
// Processes are a series if none of them had this part of their time.
constexpr Nanos kPartOfALeader = 4;

}  // namespace

void OccupancyBuilder::begin_batch(std::set<pid_t> worker_threads) {
  workers_ = std::move(worker_threads);
  ++batch_;
}

void OccupancyBuilder::take(const cpu::Record& record) {
  if (const auto* lost = std::get_if<cpu::LostRecord>(&record.body)) {
    result_.lost_records += lost->records;
    result_.is_complete = false;
    running_.reset();
    return;
  }
  if (std::holds_alternative<cpu::SampleRecord>(record.body)) return add_sample({record.pid, record.tid}, record.time);
  const auto* change = std::get_if<cpu::SwitchRecord>(&record.body);
  if (change == nullptr) return;
  const Task own{record.pid, record.tid};
  const Task other{change->other_pid, change->other_tid};
  if (!running_ && result_.lost_records == 0) running_ = change->is_out ? own : other;
  // A switch has two records, and the second says nothing new.
  const Task next = change->is_out ? other : own;
  if (change->is_out || !running_ || running_->tid != next.tid) switch_to(next, record.time);
}

void OccupancyBuilder::add_sample(Task task, Nanos time) {
  const Nanos period = result_.sample_period;
  if (task.pid <= 0 || time < open_.end || workers_.contains(task.tid)) return;
  const std::optional<uint32_t> account = charge(task.pid, time - period, time);
  if (!account) return;
  if (open_.length() == 0 || open_.parts[0].occupant != *account || time - open_.end > period + period / 4) {
    close_occupation();
    open_.start = time;
  }
  open_.end = time + 1;
  open_.parts[0] = {*account, open_.length()};
}

void OccupancyBuilder::switch_to(Task next, Nanos time) {
  const Task last = std::exchange(running_, next).value_or(Task());
  const Nanos start = std::exchange(since_, std::max(time, since_));
  if (last.pid <= 0 || time <= start || workers_.contains(last.tid)) return;
  if (const std::optional<uint32_t> account = charge(last.pid, start, time)) add_slice(*account, start, time);
}

std::optional<uint32_t> OccupancyBuilder::charge(pid_t pid, Nanos start, Nanos end) {
  if (members_.size() >= kMostMembers) members_.clear();
  Member& member = members_[pid];
  if (std::exchange(member.batch, batch_) != batch_) {
    const auto [name, owner] = identify_(pid, start);
    auto entry = account_numbers_.find({owner, name});
    if (entry == account_numbers_.end() && accounts_.size() < kMostAccounts) {
      entry = account_numbers_.emplace(std::pair(owner, name), accounts_.size()).first;
      accounts_.push_back({{name, owner}});
    }
    const auto account = entry == account_numbers_.end() ? std::nullopt : std::optional(entry->second);
    if (account && account != member.account) ++accounts_[*account].whole.processes;
    if (account != member.account) member = {account, batch_};
  }
  if (!member.account) {
    result_.is_complete = false;
    return std::nullopt;
  }
  Account& account = accounts_[*member.account];
  account.whole.ran += end - start;
  member.ran += end - start;
  if (member.ran > account.busiest_ran) std::tie(account.busiest, account.busiest_ran) = std::pair(pid, member.ran);
  return member.account;
}

void OccupancyBuilder::add_slice(uint32_t account, Nanos start, Nanos end) {
  const auto find_part = [&] {
    return std::ranges::find_if(open_.parts,
                                [&](const auto& part) { return part.time == 0 || part.occupant == account; });
  };
  const bool goes_on_alone = open_.parts[0].occupant == account && open_.parts[1].time == 0;
  const bool is_short = end - start <= kLongestJoinedSlice && open_.length() <= kLongestJoinedOccupation;
  if (open_.end != start || !(goes_on_alone || is_short) || find_part() == open_.parts.end()) {
    close_occupation();
    open_.start = start;
  }
  open_.end = end;
  Occupation::Part& part = *find_part();
  part = {account, part.time + end - start};
}

void OccupancyBuilder::close_occupation() {
  const Occupation closed = std::exchange(open_, {});
  if (closed.length() == 0) return;
  std::vector<Occupation>& heap = result_.occupations;
  if (heap.size() >= capacity_) {
    result_.is_complete = false;
    if (heap.empty() || closed.length() <= heap.front().length()) return;
    std::ranges::pop_heap(heap, std::greater(), &Occupation::length);
    heap.pop_back();
  }
  heap.push_back(closed);
  std::ranges::push_heap(heap, std::greater(), &Occupation::length);
}

Occupancy OccupancyBuilder::finish(Nanos end) && {
  switch_to({}, end);
  close_occupation();
  std::ranges::sort(result_.occupations, {}, &Occupation::start);
  for (auto& [whole, busiest, busiest_ran] : accounts_) {
    if (busiest_ran >= whole.ran / kPartOfALeader) whole = {std::move(whole.name), busiest, 0, whole.ran};
    result_.occupants.push_back(std::move(whole));
  }
  return std::move(result_);
}

}  // namespace rackgauge
