#include "cpu/count/open_plan.h"

#include <fcntl.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <deque>

#include "cpu/count/attributes.h"
#include "cpu/count/refusals.h"

namespace rackgauge::cpu {
namespace {

using Counter = CountingPlan::Counter;
using Group = CountingPlan::Group;

class Opener {
 public:
  Opener(const CountingPlan& plan, const Target& target, const SystemFiles& files, Kernel& kernel)
      : plan_(plan), target_(target), files_(files), kernel_(kernel), waiting_(plan.groups.begin(), plan.groups.end()) {
    result_.obstacles.resize(plan.counters.size());
    result_.user_mode_only.resize(plan.counters.size());
    result_.split.resize(plan.counters.size());
    for (const Group& group : plan.groups) descriptors_ += group.counters.size() * attach_points(group).size();
  }

  OpenPlan open() {
    // These descriptors are held while counters are opened, so that the program has some left for its own files.
    std::array<Fd, 4> reserve;
    for (Fd& spare : reserve) spare = Fd(::open("/", O_PATH | O_CLOEXEC));
    for (; !waiting_.empty(); waiting_.pop_front()) {
      while (!waiting_.front().counters.empty() && !try_to_open(waiting_.front())) {
      }
    }
    return std::move(result_);
  }

 private:
  struct Refusal {
    size_t member;
    AttachPoint place;
    int error;
  };

  std::vector<AttachPoint> attach_points(const Group& group) const {
    return target_.attach_points(plan_.counters[group.counters.front()].encoding.source);
  }

  Counter as_permitted(size_t number) const {
    Counter counter = plan_.counters[number];
    counter.modifiers.user |= result_.user_mode_only[number];
    return counter;
  }

  // The kernel places CPU-wide groups before a task's, and takes turns only within each kind. So a task's group that
  // does not fit beside them opens without error, and never runs. Enabling it on this thread shows that at once.
  bool would_starve(const Group& group) const {
    const Counter& leader = plan_.counters[group.counters.front()];
    if (!target_.follows_tasks() || !leader.encoding.is_core()) return false;
    const int cpu = sched_getcpu();
    // On a hybrid's other kind of core it would not run anyway.
    const CpuList& cpus = leader.encoding.source->cpus;
    if (!cpus.empty() && std::ranges::count(cpus, static_cast<unsigned>(cpu)) == 0) return false;
    std::vector<Fd> trial;
    for (const size_t number : group.counters) {
      trial.push_back(kernel_.open(make_attributes(as_permitted(number), trial.empty()), {.pid = 0},
                                   trial.empty() ? -1 : trial.front().get()));
      if (!trial.back().valid()) return false;
    }
    kernel_.enable(trial.front());
    std::vector<CounterValues> members(trial.size());
    const bool has_waited =
        kernel_.read(trial.front(), members) && members.front().enabled_ns > 0 && members.front().running_ns == 0;
    return has_waited && (cpus.empty() || std::ranges::count(cpus, static_cast<unsigned>(sched_getcpu())) > 0);
  }

  // Moves its last members to a group of their own, until the rest get time.
  void shrink_until_it_runs(Group& group) {
    std::vector<size_t> moved;
    while (group.counters.size() > 1) {
      const auto last = std::find_if(group.counters.rbegin(), group.counters.rend(),
                                     [&](size_t number) { return !plan_.counters[number].needs_slots; });
      if (last == group.counters.rend() || !would_starve(group)) break;
      for (const size_t number : group.counters) result_.split[number] = true;
      moved.insert(moved.begin(), *last);
      group.counters.erase(std::prev(last.base()));
    }
    if (!moved.empty()) waiting_.push_back({moved});
  }

  // On failure the group has been changed so that another try gets further.
  bool try_to_open(Group& group) {
    shrink_until_it_runs(group);
    std::vector<OpenGroup> opened;
    std::optional<Refusal> refusal;
    for (const AttachPoint place : attach_points(group)) {
      refusal = open_on(place, group, opened);
      // A thread may end while we work through the list.
      if (refusal && refusal->error != ESRCH) break;
    }
    if (!refusal || (refusal->error == ESRCH && !opened.empty())) {
      std::ranges::move(opened, std::back_inserter(result_.groups));
      return true;
    }
    opened.clear();
    handle_refusal(*refusal, group);
    return false;
  }

  std::optional<Refusal> open_on(AttachPoint place, const Group& group, std::vector<OpenGroup>& opened) {
    const bool on_task = place.pid >= 0 && !place.is_cgroup;
    OpenGroup open{.place = place, .counters = group.counters, .starts_at_exec = on_task && target_.starts_at_exec};
    const bool directly = place.pid == 0 && on_task && !group.led_by_slots;
    std::vector<perf_event_attr> of_uncore;
    for (const size_t number : group.counters) {
      Counter counter = as_permitted(number);
      const Pmu* pmu = counter.encoding.source;
      // On Arm, an event can be read from user space only if it is opened with the term rdpmc.
      if (directly && pmu != nullptr && pmu->field("rdpmc")) pmu->apply({"rdpmc"}, counter.encoding.config);
      perf_event_attr attributes = make_attributes(counter, open.descriptors.empty());
      attributes.inherit = on_task && target_.with_children ? 1 : 0;
      attributes.enable_on_exec = open.starts_at_exec && open.descriptors.empty() ? 1 : 0;
      Fd descriptor = kernel_.open(attributes, place, open.descriptors.empty() ? -1 : open.descriptors.front().get());
      if (!descriptor.valid()) return Refusal{open.descriptors.size(), place, errno};
      if (directly && counter.encoding.is_core()) open.direct.emplace_back(descriptor);
      if (counter.encoding.is_uncore()) of_uncore.push_back(attributes);
      open.descriptors.push_back(std::move(descriptor));
    }
    if (!of_uncore.empty()) open.uncore.emplace(std::move(of_uncore));
    opened.push_back(std::move(open));
    return std::nullopt;
  }

  void handle_refusal(const Refusal& refusal, Group& group) {
    const size_t number = group.counters[refusal.member];
    const Counter& counter = plan_.counters[number];
    if (refusal.error == EACCES && !result_.user_mode_only[number] && !counter.modifiers.chooses_privilege() &&
        !happens_only_in_kernel(counter.encoding)) {
      result_.user_mode_only[number] = true;
      return;
    }
    const auto refused = group.counters.begin() + static_cast<ptrdiff_t>(refusal.member);
    if (refusal.member > 0 && (refusal.error == EINVAL || refusal.error == ENOSPC)) {
      // The PMU may have fewer counters than the table says, or this event may need one that is taken.
      waiting_.push_back({{number}});
    } else {
      // Some PMUs cannot leave the kernel out, so the retry in user mode fails too. The EACCES is then the cause.
      const int error = result_.user_mode_only[number] && refusal.error == EINVAL && !counter.encoding.is_core()
                            ? EACCES
                            : refusal.error;
      const bool user_mode = refusal.error == EACCES &&
                             (result_.user_mode_only[number] || (counter.modifiers.user && !counter.modifiers.kernel));
      result_.obstacles[number] = explain_refusal(error, refusal.place, user_mode, descriptors_, files_);
    }
    group.counters.erase(refused);
  }

  const CountingPlan& plan_;
  const Target& target_;
  const SystemFiles& files_;
  Kernel& kernel_;
  std::deque<Group> waiting_;
  size_t descriptors_ = 0;
  OpenPlan result_;
};

}  // namespace

OpenPlan OpenPlan::open(const CountingPlan& plan, const Target& target, const SystemFiles& files, Kernel& kernel) {
  return Opener(plan, target, files, kernel).open();
}

}  // namespace rackgauge::cpu
