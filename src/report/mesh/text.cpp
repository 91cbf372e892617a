#include "report/mesh/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.h"

namespace rackgauge::mesh {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kColumns = 120;
constexpr size_t kMostNamed = 3;
// The lines that each part may take.
constexpr size_t kNormLines = 5;
constexpr size_t kGroupLines = 2;
constexpr size_t kDifferenceLines = 3;
constexpr size_t kUnstableLines = 2;
constexpr size_t kSuspectLines = 5;
constexpr size_t kVerdictLines = 3;

// "a, b, c and 5 more".
std::string some_of(size_t count, const std::function<std::string(size_t)>& name_at) {
  Lines names(std::min(count, kMostNamed));
  for (size_t index = 0; index < names.size(); ++index) names[index] = name_at(index);
  if (count > kMostNamed) names.push_back(fmt::format("{} more", count - kMostNamed));
  if (names.size() == 1) return names.front();
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string name_with_devices(const Fleet& fleet, const Suspect& suspect) {
  if (suspect.is_node()) {
    const std::string name = fleet.name_of(suspect.ranks.front());
    return suspect.devices.empty() ? name : fmt::format("{} [{}]", name, fmt::join(suspect.devices, ", "));
  }
  const auto end = [&](size_t index) {
    return fleet.name_of(suspect.ranks[index]) +
           (suspect.devices.size() == 2 ? " [" + suspect.devices[index] + "]" : "");
  };
  return fmt::format("{} - {}", end(0), end(1));
}

std::string time_or_dash(double nanoseconds) { return std::isnan(nanoseconds) ? "-" : format_time(nanoseconds); }

std::string clipped(const std::string& text, size_t columns) {
  const std::string safe = terminal_text(text);
  return safe.size() <= columns ? safe : valid_utf8(safe.substr(0, columns - 3)) + "...";
}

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
    lines.push_back(fmt::format(
        "differs   {}{} is {}, not {}, on {}", odd.fact, odd.device.empty() ? "" : " of " + odd.device, odd.value,
        odd.usual, some_of(odd.ranks.size(), [&](size_t index) { return fleet.name_of(odd.ranks[index]); })));
  }
  return lines;
}

Lines suspect_lines(std::string_view title, const Fleet& fleet, std::span<const Suspect> suspects) {
  Lines lines;
  for (const Suspect& suspect : suspects) {
    lines.push_back(fmt::format(
        "{:<9} {} {}{}: {}", title, suspect.is_node() ? "node" : "link", name_with_devices(fleet, suspect),
        suspect.side == Side::kUnknown ? "" : fmt::format(", {}", name_of(kSides, suspect.side)), suspect.reason));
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

// It says how far the scan bears that out.
std::string no_suspect(const Survey& survey) {
  const size_t ranks = survey.fleet.size();
  const size_t paths = survey.fleet.rails().size() * ranks * (ranks - 1);
  const size_t tested = std::ranges::count_if(
      survey.cells.all, [&](const Cell& cell) { return cell.step == 0 && !survey.cells.is_retest(cell); });
  std::string text = fmt::format("no suspect among {} ranks", ranks);
  if (tested < paths) text += fmt::format(", on the {} of {} paths that were tested", tested, paths);
  if (ranks == 2) text += ", which have only each other to be compared with";
  if (const size_t dips = survey.verdicts.unstable.size(); dips > 0)
    text += fmt::format("; {} did not last", counted(dips, "dip"));
  if (const size_t left = survey.verdicts.not_retested; left > 0) text += fmt::format("; {} more had no retest", left);
  return text;
}

std::string remedy_for(const Suspect& suspect) {
  if (!suspect.is_node()) return "check the link";
  return suspect.partial ? "check" : "replace";
}

std::string one_suspect(const Fleet& fleet, const Suspect& suspect) {
  std::string text = fmt::format("{} {}: {}; ", remedy_for(suspect), name_with_devices(fleet, suspect), suspect.reason);
  if (suspect.side == Side::kHost) text += "the signs point to the host: ";
  if (suspect.side == Side::kNetwork)
    text += suspect.is_node() ? "the signs point to its adapter, cable or switch port: "
                              : "the signs point to the network: ";
  return text + suspect.evidence + (fleet.size() == 2 ? "; a third rank would tell a node from the link" : "");
}

}  // namespace

std::string verdict_of(const Survey& survey) {
  const Fleet& fleet = survey.fleet;
  if (survey.failure) return fmt::format("no verdict: {}", survey.failure->what());
  const std::span<const Suspect> suspects = survey.verdicts.suspects;
  if (suspects.empty()) return no_suspect(survey);
  if (suspects.size() == 1) return one_suspect(fleet, suspects.front());
  if (const size_t nodes = std::ranges::count_if(suspects, &Suspect::is_node); 2 * nodes > fleet.size()) {
    return fmt::format("check the fabric, the flags or the limits: {} of {} nodes fall short; {}: {}", nodes,
                       fleet.size(), fleet.name_of(suspects.front().ranks.front()), suspects.front().reason);
  }
  Lines parts;
  for (const std::string_view remedy : {"replace", "check", "check the link"}) {
    std::vector<const Suspect*> some;
    for (const Suspect& suspect : suspects) {
      if (remedy_for(suspect) == remedy) some.push_back(&suspect);
    }
    if (some.empty()) continue;
    parts.push_back(
        fmt::format("{}{} {}", remedy, some.size() > 1 && !some.front()->is_node() ? "s" : "",
                    some_of(some.size(), [&](size_t index) { return name_with_devices(fleet, *some[index]); })));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string summary_of(const MeshPlan& plan, const Survey& survey) {
  if (survey.cells.batches.empty()) return {};
  std::string text;
  const auto add = [&](const Lines& lines, size_t most) {
    for (const std::string& line : limited(lines, most)) text += clipped(line, kColumns) + '\n';
  };
  add(heading(plan, survey), 2);
  add(norm_table(survey), kNormLines + 1);
  add(group_lines(survey), kGroupLines);
  add({tolerance_line(survey.tolerance)}, 1);
  add(difference_lines(survey.fleet), kDifferenceLines);
  add(suspect_lines("unstable", survey.fleet, survey.verdicts.unstable), kUnstableLines);
  // The verdict has all of a single one.
  if (survey.verdicts.suspects.size() > 1)
    add(suspect_lines("suspect", survey.fleet, survey.verdicts.suspects), kSuspectLines);
  if (survey.failure) return text;
  return text + clipped(verdict_of(survey), kVerdictLines * kColumns) + '\n';
}

}  // namespace rackgauge::mesh
