#include "view/text/mesh/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.h"
#include "mesh/judge.h"
#include "mesh/wording.h"
#include "view/text/judgement.h"

namespace rackgauge::mesh {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostFindings = 6;
// The lines that each part may take.
constexpr size_t kNormLines = 8;
constexpr size_t kSkippedLines = 4;
constexpr size_t kDifferenceLines = 3;
constexpr size_t kUnstableLines = 2;

std::string time_or_dash(double nanoseconds) { return std::isnan(nanoseconds) ? "-" : format_time(nanoseconds); }

// Keeps `most` lines, the last of which then says what is left out.
Lines limited(Lines lines, size_t most) {
  if (lines.size() <= most) return lines;
  lines[most - 1] = fmt::format("  and {} more, which --json lists", lines.size() - most + 1);
  lines.resize(most);
  return lines;
}

Lines heading(const MeshPlan& plan, const Survey& survey) {
  const Workload& workload = plan.load.workload;
  size_t retests = 0;
  size_t failed = 0;
  for (const Cell& cell : survey.cells.all) {
    retests += survey.cells.is_retest(cell) ? 1 : 0;
    failed += cell.ok() ? 0 : 1;
  }
  const bool is_simulated =
      std::ranges::any_of(survey.cells.all, [](const Cell& cell) { return cell.has(Flag::kSimulated); });
  const std::array latency_from = {"the load itself", "64 B echoes before the load", "64 B echoes beside the load"};
  return {fmt::format("{} ranks, {}: {} of {} in {}; {} ({}, {} failed)", survey.fleet.size(),
                      name_of(kPatterns, plan.survey.schedule.pattern), survey.finished_rounds,
                      counted(survey.planned_rounds, "round"), format_time(survey.elapsed),
                      counted(survey.cells.all.size(), "measurement"), counted(retests, "retest"), failed),
          fmt::format("{} over {}{}, {} of depth {}; latency of {}", name_of(kOps, workload.op),
                      is_simulated ? "simulated " : "", workload.transport->name, counted(workload.threads, "thread"),
                      workload.depth, latency_from[static_cast<size_t>(plan.probe)])};
}

Lines norm_table(const Survey& survey) {
  constexpr std::string_view kRow = "{:<18} {:>8} {:>8}  {:>11} {:>11}  {:>8} {:>8}  {:>8} {:>8}";
  Lines rows;
  for (const auto& [series, norm] : survey.norms) {
    const std::string& rail = survey.fleet.rails()[series.rail].name;
    rows.push_back(fmt::format(kRow, rail + (series.local ? (rail.empty() ? "on one host" : ", one host") : ""),
                               format_size(norm.size),
                               std::isnan(norm.target_ops_per_s) ? "unpaced" : format_rate(norm.target_ops_per_s),
                               format_bandwidth(norm.usual.bytes_per_s), format_bandwidth(norm.worst.bytes_per_s),
                               time_or_dash(norm.usual.p50), time_or_dash(norm.worst.p50), time_or_dash(norm.usual.p99),
                               time_or_dash(norm.worst.p99)));
  }
  rows = limited(std::move(rows), kNormLines);
  if (!rows.empty())
    rows.insert(rows.begin(),
                fmt::format(kRow, "rail", "size", "ops/s", "bandwidth", "worst", "p50", "worst", "p99", "worst"));
  return rows;
}

// Only the extremes: the group that carried least, and the least fair.
Lines group_lines(const Survey& survey) {
  std::optional<Group> slowest;
  std::optional<Group> least_fair;
  for_each_group(survey.cells, [&](const Group& group) {
    if (group.bytes_per_s == 0) return;
    // In a sweep, the highest step says most.
    const auto key = [](const Group& some) { return std::pair(-some.cells.front()->step, some.bytes_per_s); };
    if (!slowest || key(group) < key(*slowest)) slowest = group;
    if (!least_fair || group.fairness() < least_fair->fairness()) least_fair = group;
  });
  if (!slowest) return {};
  const auto bandwidth_of = [](const Cell* cell) { return cell->ok() ? double{cell->bytes_per_s} : 0; };
  const auto [least, most] = std::ranges::minmax(least_fair->cells, {}, bandwidth_of);
  const auto share_of = [&](const Cell* cell) {
    return fmt::format("{:.3g}% for {}", 100 * bandwidth_of(cell) / least_fair->bytes_per_s,
                       survey.fleet.name_of(cell->path.from));
  };
  return {fmt::format("together  {} from {}, in the slowest round", format_bandwidth(slowest->bytes_per_s),
                      counted(slowest->cells.size(), "sender")),
          fmt::format("fairness  {:.3f} at worst, with shares from {} to {}", least_fair->fairness(), share_of(least),
                      share_of(most))};
}

Lines difference_lines(const Fleet& fleet) {
  Lines lines;
  for (const Difference& odd : fleet.differences()) {
    lines.push_back(fmt::format("differs   {}{} is {}, not {}, on {}", odd.fact,
                                odd.device.empty() ? "" : " of " + odd.device, odd.value, odd.usual,
                                names_of(fleet, odd.ranks)));
  }
  return lines;
}

Lines unstable_lines(const Survey& survey) {
  Lines lines;
  for (const Suspect& dip : survey.verdicts.unstable)
    lines.push_back(fmt::format("unstable  {}: {}", name_with_devices(survey.fleet, dip), dip.reason));
  return lines;
}

// One line for each reason.
Lines skipped_lines(const Fleet& fleet) {
  // In the order of SkippedRail::Reason.
  constexpr auto kWhy = std::to_array<std::string_view>(
      {"not among --device", "set up on no host", "set up on one host only", "set up on fewer than half of the hosts"});
  static_assert(kWhy.size() == kSkipReasons.size());
  std::map<SkippedRail::Reason, Lines> names;
  for (const SkippedRail& rail : fleet.skipped_rails()) names[rail.reason].push_back(rail.name);
  Lines lines;
  for (const auto& [reason, some] : names) {
    lines.push_back(fmt::format("untested  {}: {}",
                                some_of(some.size(), [&all = some](size_t index) { return all[index]; }),
                                kWhy[static_cast<size_t>(reason)]));
  }
  return lines;
}

std::string tolerance_line(const Tolerance& tolerance) {
  Lines tests;
  const auto add = [&](std::string_view what, double ratio, const std::string& floor) {
    if (ratio > 0)
      tests.push_back(fmt::format("{} {:g} x{} and by {}", what, ratio, tests.empty() ? " the fleet's" : "", floor));
  };
  add("bandwidth under", tolerance.bandwidth_ratio, format_bandwidth(tolerance.bandwidth_floor));
  add("p50 over", tolerance.latency_ratio, format_time(tolerance.latency_floor));
  add("p99 over", tolerance.tail_ratio, format_time(tolerance.tail_floor));
  return tests.empty() ? "outliers  are not looked for in bandwidth or latency"
                       : fmt::format("outliers  {}", fmt::join(tests, "; "));
}

std::string outcome_lines(const Survey& survey, Judgement judgement) {
  const Fleet& fleet = survey.fleet;
  const size_t suspects = survey.verdicts.suspects.size();
  const std::string rails = some_of(fleet.rails().size(), [&](size_t rail) { return fleet.rails()[rail].name; });
  std::string headline = fmt::format("{} ranks{}", fleet.size(), rails.empty() ? "" : " on " + rails);
  if (suspects > 0) headline = fmt::format("{} among {}", counted(suspects, "suspect"), headline);
  const size_t left_out = std::max(judgement.findings.size(), kMostFindings) - kMostFindings;
  judgement.findings.resize(judgement.findings.size() - left_out);
  return judgement_text(judgement, terminal_text(headline), Style()) +
         (left_out > 0 ? fmt::format("and {} more, which --json lists\n", left_out) : "");
}

}  // namespace

std::string summary_of(const MeshPlan& plan, const Survey& survey, const Judgement& judgement) {
  if (survey.cells.batches.empty()) return {};
  std::string text = outcome_lines(survey, judgement) + '\n';
  const auto add = [&](const Lines& lines) {
    for (const std::string& line : lines) text += terminal_text(line) + '\n';
  };
  add(heading(plan, survey));
  add(norm_table(survey));
  add(group_lines(survey));
  add({tolerance_line(survey.tolerance)});
  add(limited(skipped_lines(survey.fleet), kSkippedLines));
  add(limited(difference_lines(survey.fleet), kDifferenceLines));
  add(limited(unstable_lines(survey), kUnstableLines));
  if (!survey.failure) add({"", verdict_of(survey, judgement)});
  return text;
}

}  // namespace rackgauge::mesh
