#include "agent/traces/process_table.h"

#include <csignal>
#include <set>

#include "agent/limits.h"
#include "sources/scan.h"

namespace rackgauge::agent {
namespace {

// `parents` remembers each process's parent, which is 0 if it has none that we can see.
bool is_or_descends_from(const std::set<int64_t>& wanted, int64_t pid, std::map<int64_t, int64_t>& parents) {
  for (size_t depth = 0; pid > 0 && depth < limits::kAncestors; ++depth, pid = parents[pid]) {
    if (wanted.contains(pid)) return true;
    if (parents.contains(pid)) continue;
    const std::string status = SystemFiles().read_proc(fmt::format("{}/status", pid));
    parents[pid] = static_cast<int64_t>(sources::number_after("PPid:", status).value_or(0));
  }
  return false;
}

}  // namespace

Process ProcessTable::Entry::summary() const {
  const bool just_delivered = !trace_id.empty() && idle_polls == 0;
  const char* state = poll.is_idle && !just_delivered ? "idle" : "tracing";
  return {
      {{poll.pid, poll.lineage.front(), poll.uid, poll.job}, trace_id, waiting_id, config.empty() ? state : "waiting"},
      was_busy,
      idle_polls};
}

void ProcessTable::remove_dead(Nanos now) {
  next_sweep_ = now + kSecond;
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    const bool is_dead = now - entry.seen > limits::kProcessTimeout ||
                         (entry.poll.pid > 0 && kill(entry.poll.pid, 0) != 0 && errno == ESRCH);
    if (is_dead && --entries_of_user_[entry.poll.uid] == 0) entries_of_user_.erase(entry.poll.uid);
    return is_dead;
  });
}

std::string ProcessTable::poll(const Poll& poll, Nanos now) {
  if (now >= next_sweep_) remove_dead(now);
  auto found = entries_.find(poll.address);
  // Whoever takes over a dead process's address does not get its request.
  if (found != entries_.end() && (found->second.poll.uid != poll.uid || found->second.poll.pid != poll.pid)) {
    --entries_of_user_[found->second.poll.uid];
    entries_.erase(found);
    found = entries_.end();
  }
  if (found == entries_.end()) {
    if (entries_.size() >= limits::kProcesses || entries_of_user_[poll.uid] >= limits::kProcessesPerUser) return {};
    ++entries_of_user_[poll.uid];
    found = entries_.try_emplace(poll.address).first;
  }
  Entry& entry = found->second;
  entry.poll = poll;
  entry.seen = now;
  entry.was_busy |= !poll.is_idle;
  entry.idle_polls = poll.is_idle ? entry.idle_polls + 1 : 0;
  return poll.is_idle ? entry.config : "";
}

void ProcessTable::mark_delivered(const std::string& address) {
  Entry& entry = entries_.at(address);
  entry.config = std::string();
  entry.trace_id = std::exchange(entry.waiting_id, {});
  entry.was_busy = false;
  entry.idle_polls = 0;
}

std::vector<ProcessTable::Entry*> ProcessTable::choose(const Selection& selection, Nanos now) {
  remove_dead(now);
  std::map<int64_t, int64_t> parents;
  const std::set<int64_t> pids(selection.pids.begin(), selection.pids.end());
  const auto is_listed = [&](const Poll& poll) {
    if (!selection.by_own_pids) return is_or_descends_from(pids, poll.pid, parents);
    return std::ranges::any_of(poll.lineage, [&](int64_t pid) { return pids.contains(pid); });
  };
  std::vector<Entry*> chosen;
  for (auto& [address, entry] : entries_) {
    const Poll& poll = entry.poll;
    if (selection.owner.value_or(poll.uid) == poll.uid && selection.job.value_or(poll.job) == poll.job &&
        (selection.pids.empty() || is_listed(poll)))
      chosen.push_back(&entry);
  }
  std::ranges::sort(chosen, {}, [](const Entry* entry) { return entry->poll.pid; });
  return chosen;
}

std::vector<Process> ProcessTable::select(const Selection& selection, Nanos now) {
  std::vector<Process> found;
  for (const Entry* entry : choose(selection, now)) found.push_back(entry->summary());
  return found;
}

Triggered ProcessTable::trigger(const Selection& selection, const std::string& config, Nanos now) {
  if (config.size() > limits::kTraceConfigBytes)
    throw Error(fmt::format("the config is longer than {}", format_size(limits::kTraceConfigBytes)));
  Triggered result;
  for (Entry* entry : choose(selection, now)) {
    result.matched.push_back(entry->summary());
    if (result.started.size() >= selection.limit) continue;
    // A process that is tracing gets the request when it has finished; only an earlier request keeps it out.
    if (!entry->config.empty()) {
      ++result.busy;
      continue;
    }
    entry->waiting_id = std::to_string(next_trace_id_++);
    entry->config = fmt::format("{}\nREQUEST_TRACE_ID={}", config, entry->waiting_id);
    result.started.push_back(entry->summary());
  }
  return result;
}

void ProcessTable::withdraw(std::optional<uid_t> owner, const std::vector<std::string>& trace_ids) {
  const std::set<std::string> ids(trace_ids.begin(), trace_ids.end());
  for (auto& [address, entry] : entries_) {
    if (owner.value_or(entry.poll.uid) != entry.poll.uid || !ids.contains(entry.waiting_id)) continue;
    entry.config.clear();
    entry.waiting_id.clear();
  }
}

}  // namespace rackgauge::agent
