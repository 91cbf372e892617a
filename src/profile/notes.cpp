#include "profile/notes.h"

#include "base/units.h"
#include "profile/plan.h"

namespace rackgauge::profile {
namespace {

// A flaw in less of the profile than this changes no conclusion.
constexpr double kNotableShare = 0.05;

// While the kernel loads a program, there is no stack to unwind.
constexpr uint64_t kSamplesOfAnExec = 10;

double share_of(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

void note_losses(ProfileResult& result) {
  constexpr const char* kRemedy = "give a smaller --stack-size, leave a CPU free, or raise ulimit -l";
  if (result.lost_samples > 0) {
    result.notes.push_back(
        {"lost-samples",
         fmt::format("{} of the samples were lost, as they came faster than they could be read",
                     format_percent(share_of(result.lost_samples, result.lost_samples + result.samples))),
         fmt::format("lower -F, {}", kRemedy)});
  }
  if (result.lost_wait_stacks > 0) {
    result.notes.push_back({"lost-wait-stacks",
                            fmt::format("The stacks of {} were lost, and their time is under [no stack]",
                                        counted(result.lost_wait_stacks, "wait")),
                            kRemedy});
  }
  if (result.lost_records > 0) {
    result.notes.push_back(
        {"lost-records",
         fmt::format("{} of switches, wake-ups, maps or names were lost, so some times and names may be unknown",
                     counted(result.lost_records, "record")),
         "leave a CPU free, or raise ulimit -l"});
  }
  if (result.throttles > 0) {
    result.notes.push_back({"throttled",
                            fmt::format("The kernel paused the sampling {}, for {} in all",
                                        counted(result.throttles, "time"), format_time(result.throttled_ns)),
                            "sample less often, or raise kernel.perf_event_max_sample_rate"});
  }
}

void note_truncation(const RunFacts& facts, ProfileResult& result) {
  if (facts.libdw_problem) {
    result.notes.push_back(
        {"no-libdw",
         fmt::format("Stacks follow frame pointers only, and may miss callers: {}", facts.libdw_problem->what()),
         facts.libdw_problem->hint()});
  } else if (const double share = share_of(result.truncated_samples, result.samples);
             share > kNotableShare && result.truncated_samples > kSamplesOfAnExec) {
    result.notes.push_back(
        {"truncated",
         fmt::format(
             "{} of the stacks do not reach their root: they are deeper than {} bytes, run on a signal handler's or a "
             "coroutine's own stack, or pass through code that has neither unwind tables nor frame pointers",
             format_percent(share), facts.stack_bytes),
         facts.stack_bytes < kLargestStackCopy ? "give --stack-size 64K" : ""});
  }
}

void note_missing_names(const RunFacts& facts, ProfileResult& result) {
  if (facts.lacks_kernel_symbols) {
    result.notes.push_back({"no-kernel-symbols",
                            "The kernel's functions have no names, as /proc/kallsyms hides their addresses",
                            "run as root or with CAP_SYSLOG, and with kernel.kptr_restrict below 2"});
  }
  const TopFunctions top = top_functions(result, false);
  for (const FunctionTotals& row : top.rows) {
    const ProfileResult::Function& function = result.functions[row.function];
    const double share = share_of(row.self, top.weight);
    if (share <= kNotableShare || !function.object || !function.name.starts_with('[')) continue;
    const ProfileResult::Object& object = result.objects[*function.object];
    if (object.problem.empty()) continue;
    result.notes.push_back(
        {"no-symbols",
         fmt::format("{} of the profile has no name in {}: {}", format_percent(share), object.path, object.problem),
         object.build_id.empty() ? "" : "install its debug symbols, or keep its symbol table"});
  }
}

// The kernel takes the events off a process when it runs a setuid program.
void note_coverage(const RunFacts& facts, ProfileResult& result) {
  constexpr double kLongEnoughToTellS = 0.05;
  const double used_s = result.program ? result.program->user_s.value_or(0) + result.program->system_s.value_or(0) : 0;
  if (facts.time_followed && result.lost_samples == 0 && used_s > kLongEnoughToTellS &&
      to_seconds(*facts.time_followed) < used_s / 2) {
    result.notes.push_back(
        {"not-followed", "Under half of the command's CPU time could be sampled; the kernel leaves out setuid programs",
         "run rackgauge as the user that the command becomes"});
  } else if (result.samples == 0 && result.lost_samples == 0 && !result.off_cpu) {
    result.notes.push_back(
        {"no-samples", "There are no samples: the target hardly ran, the event did not happen, or it got no counter",
         "profile for longer; --off-cpu shows where threads wait"});
  }
}

}  // namespace

void add_notes(const RunFacts& facts, ProfileResult& result) {
  note_coverage(facts, result);
  note_losses(result);
  note_truncation(facts, result);
  note_missing_names(facts, result);
}

}  // namespace rackgauge::profile
