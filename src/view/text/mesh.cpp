#include <fmt/format.h>

#include "base/host_list.h"
#include "base/units.h"
#include "view/mesh_words.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge::mesh {
namespace {

using Lines = std::vector<std::string>;

// Warnings and notes are shown as far as the errors leave room.
constexpr size_t kMostFindings = 6;
constexpr size_t kMostValuesSpeltOut = 3;
// The lines that each part may take.
constexpr size_t kFleetLines = 8;
constexpr size_t kDifferenceLines = 16;
constexpr size_t kRailLines = 8;
constexpr size_t kNumaLines = 4;
constexpr size_t kUnstableLines = 2;

std::string or_unknown(std::string_view word) { return std::string(word.empty() ? "?" : word); }

std::string counted_if_known(std::optional<uint64_t> count, std::string_view noun) {
  return count ? counted(*count, noun) : fmt::format("? {}s", noun);
}

// How many of `count` entries are printed in `most` lines. If some are left out, the last line says so.
size_t fitting(size_t count, size_t most) { return count <= most ? count : most - 1; }

std::string left_out(size_t count) { return fmt::format("  and {} more, which --json lists", count); }

Lines limited(Lines lines, size_t most) {
  const size_t count = lines.size();
  lines.resize(fitting(count, most));
  if (lines.size() < count) lines.push_back(left_out(count - lines.size()));
  return lines;
}

// None if the rails differ in it, or if it is not known.
std::optional<uint64_t> common_threads(const MeshResult& result) {
  std::set<unsigned> threads;
  for (const TestedRail& rail : result.rails) {
    if (rail.threads > 0) threads.insert(rail.threads);
  }
  if (threads.empty()) return result.plan.threads;
  return threads.size() == 1 ? std::optional<uint64_t>(*threads.begin()) : std::nullopt;
}

Lines heading(const MeshResult& result, const Overview& overview) {
  const PlanSummary& plan = result.plan;
  const std::string counts = fmt::format("{} ({}, {} without a result)", counted(overview.measurements, "measurement"),
                                         counted(overview.retests, "retest"), overview.failed);
  if (!plan.pattern) return {fmt::format("{} ranks: {}", result.ranks.size(), counts)};
  const std::array latency_from = {"the load itself", "64 B echoes before the load", "64 B echoes beside the load"};
  const std::optional<uint64_t> threads = common_threads(result);
  return {fmt::format("{} ranks, {}: {} of {}{}; {}", result.ranks.size(), name_of(kPatterns, *plan.pattern),
                      result.finished_rounds ? std::to_string(*result.finished_rounds) : "?",
                      counted_if_known(plan.rounds, "round"),
                      result.elapsed ? " in " + format_time(*result.elapsed) : "", counts),
          fmt::format("{} over {}{}, {} of depth {}; latency of {}", or_unknown(plan.op),
                      overview.simulated ? "simulated " : "", or_unknown(plan.transport),
                      threads ? counted(*threads, "thread") : "threads", plan.depth ? std::to_string(*plan.depth) : "?",
                      plan.probe ? latency_from[static_cast<size_t>(*plan.probe)] : "?")};
}

std::string fleet_table(const MeshResult& result) {
  const std::vector<FleetFigures>& fleet = result.fleet;
  if (fleet.empty()) return {};
  const auto time = [](double nanoseconds) { return std::isnan(nanoseconds) ? "-" : percentile_text(nanoseconds); };
  const auto bandwidth = [](double bytes_per_s) {
    return std::isnan(bytes_per_s) ? "-" : format_bit_rate(bytes_per_s);
  };
  constexpr auto kRight = TextTable::kRight;
  constexpr ptrdiff_t kShareColumn = 4;
  std::vector<TextTable::Column> columns = {{"rail", TextTable::kLeft, 8}, {"size", kRight, 7},   {"ops/s", kRight, 7},
                                            {"bandwidth", kRight, 11},     {"worst", kRight, 11}, {"p50", kRight, 8},
                                            {"worst", kRight, 7},          {"p99", kRight, 8},    {"worst", kRight, 7}};
  const std::span shown = std::span(fleet).first(fitting(fleet.size(), kFleetLines));
  const bool has_shares =
      std::ranges::any_of(shown, [&](const FleetFigures& row) { return std::isfinite(line_rate_share(result, row)); });
  if (has_shares) columns.insert(columns.begin() + kShareColumn, {"of line", kRight});
  TextTable table(std::move(columns));
  for (const FleetFigures& row : shown) {
    const bool knows_load = row.size_bytes > 0;
    TextTable::Row cells = {
        terminal_text(row.device) + (row.local ? (row.device.empty() ? "on one host" : ", one host") : ""),
        knows_load ? format_size(row.size_bytes) : "-",
        std::isnan(row.target_ops_per_s) ? (knows_load ? "unpaced" : "-") : format_rate(row.target_ops_per_s),
        bandwidth(row.usual.bytes_per_s),
        bandwidth(row.worst.bytes_per_s),
        time(row.usual.p50_ns),
        time(row.worst.p50_ns),
        time(row.usual.p99_ns),
        time(row.worst.p99_ns)};
    const double share = line_rate_share(result, row);
    if (has_shares) cells.insert(cells.begin() + kShareColumn, std::isfinite(share) ? format_percent(share) : "-");
    table.add(std::move(cells));
  }
  return table.text() + (shown.size() < fleet.size() ? left_out(fleet.size() - shown.size()) + '\n' : "");
}

Lines node_check_lines(const MeshResult& result) {
  const auto ranks_with = [&](Outcome outcome) {
    return std::ranges::count_if(result.ranks,
                                 [&](const auto& rank) { return rank.check && rank.check->outcome == outcome; });
  };
  Lines counts;
  for (const auto& [name, outcome] : kOutcomes) {
    if (const auto ranks = ranks_with(outcome); ranks > 0)
      counts.push_back(fmt::format("{} on {}", name, counted(ranks, "rank")));
  }
  if (counts.empty()) return {};
  return {fmt::format("nodes     the node check gave {}", fmt::join(counts, ", "))};
}

// Rails that have the same share a line.
Lines rail_lines(const MeshResult& result) {
  const bool shows_threads = !common_threads(result);
  std::map<std::string, Lines> rails;
  for (const TestedRail& rail : result.rails) {
    Lines facts;
    if (const std::string rate = line_rate_text(rail); !rate.empty()) facts.push_back("line rate " + rate);
    if (shows_threads && rail.threads > 0) facts.push_back(counted(rail.threads, "thread"));
    if (const std::string memory = gpu_memory_text(rail); !memory.empty()) facts.push_back("memory " + memory);
    if (!facts.empty())
      rails[fmt::to_string(fmt::join(facts, "; "))].push_back(rail.device.empty() ? "the rail" : rail.device);
  }
  Lines lines;
  for (const auto& [facts, names] : rails) lines.push_back(fmt::format("rail      {}: {}", word_list(names), facts));
  return lines;
}

bool tells_of_oversubscription(const Finding& finding) { return finding.code == "oversubscribed"; }

Lines oversubscription_lines(const MeshResult& result) {
  if (std::ranges::any_of(result.findings, tells_of_oversubscription)) return {};
  Lines lines;
  for (const Oversubscription& rail : result.oversubscription) {
    lines.push_back(fmt::format("shared    {} is oversubscribed {:.1f} to 1{}: {} by itself, {} together",
                                rail.device.empty() ? "the rail" : rail.device, rail.ratio,
                                rail.switches.empty() ? "" : " at " + word_list(rail.switches),
                                figure_text(PathFigure::kBandwidth, rail.alone_bytes_per_s),
                                figure_text(PathFigure::kBandwidth, rail.together_bytes_per_s)));
  }
  return lines;
}

// Every host that differs is named. A fact that has many values takes one line.
Lines difference_lines(const MeshResult& result, const RankNames& names) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const Difference*>> by_fact;
  for (const Difference& odd : result.differences) by_fact[{odd.fact, odd.device}].push_back(&odd);
  Lines lines;
  for (const Difference& odd : result.differences) {
    const std::vector<const Difference*>& values = by_fact[{odd.fact, odd.device}];
    const std::string fact = odd.fact + (odd.device.empty() ? "" : " of " + odd.device);
    if (values.size() <= kMostValuesSpeltOut) {
      lines.push_back(
          fmt::format("differs   {} is {}, not {}, on {}", fact, odd.value, odd.usual, names.list(odd.ranks)));
    } else if (&odd == values.front()) {
      std::vector<Rank> ranks;
      for (const Difference* value : values) std::ranges::copy(value->ranks, std::back_inserter(ranks));
      lines.push_back(fmt::format("differs   {} has {} other values than {}, on {}", fact, values.size(), odd.usual,
                                  names.list(ranks)));
    }
  }
  return lines;
}

Lines contention_lines(const Contention& worst, const RankNames& names) {
  const auto share = [&](const SenderShare& sender) {
    return fmt::format("{} for {}", format_percent(sender.share), names[sender.from]);
  };
  return {fmt::format("together  {} from {}, in the slowest round", format_bit_rate(worst.bytes_per_s),
                      counted(worst.senders, "sender")),
          fmt::format("fairness  {:.3f} at worst, with shares from {} to {}", worst.fairness, share(worst.least),
                      share(worst.most))};
}

// One line for each reason.
Lines skipped_lines(const MeshResult& result) {
  // In the order of SkippedRail::Reason.
  constexpr auto kWhy = std::to_array<std::string_view>(
      {"not among --device", "set up on no host", "set up on one host only", "set up on fewer than half of the hosts",
       "slower than the tested rails on every host; name a rail with --device to test it", "no reason is given"});
  static_assert(kWhy.size() == kSkipReasons.size() + 1);
  std::array<Lines, kWhy.size()> rails;
  for (const SkippedRail& rail : result.skipped_rails) {
    const std::string rate = fmt::format(" ({})", format_bit_rate(static_cast<double>(rail.link_bits_per_s) / 8));
    rails[rail.reason ? static_cast<size_t>(*rail.reason) : kSkipReasons.size()].push_back(
        rail.name + (rail.link_bits_per_s > 0 ? rate : ""));
  }
  Lines lines;
  for (size_t reason = 0; reason < kWhy.size(); ++reason) {
    const std::string list = short_list(rails[reason].size(), [&](size_t index) { return rails[reason][index]; });
    if (!list.empty()) lines.push_back(fmt::format("untested  {}: {}", list, kWhy[reason]));
  }
  return lines;
}

// For each rail, what most of its ports have. Rails that have the same share a line.
Lines rail_numa_lines(const MeshResult& result) {
  std::map<std::string, Lines> rails;
  for (const TestedRail& rail : result.rails) {
    std::map<std::string, size_t> ports;
    for (const RailPort& port : rail.ports) {
      if (port.numa && port.numa->matters()) ++ports[port.numa->describe()];
    }
    if (ports.empty()) continue;
    const auto& [usual, count] = *std::ranges::max_element(ports, {}, [](const auto& entry) { return entry.second; });
    const std::string share = ports.size() > 1 ? fmt::format(", on {} of {} ranks", count, rail.ports.size()) : "";
    rails[usual + share].push_back(rail.device.empty() ? "the rail" : rail.device);
  }
  Lines lines;
  for (const auto& entry : rails) {
    const Lines& names = entry.second;
    lines.push_back(fmt::format("NUMA      {}: {}",
                                short_list(names.size(), [&](size_t index) { return names[index]; }), entry.first));
  }
  return lines;
}

std::string tolerance_line(const Tolerance& tolerance) {
  Lines tests;
  const auto add = [&](std::string_view what, double ratio, const std::string& floor) {
    if (ratio > 0)
      tests.push_back(fmt::format("{} {:g} x{} and by {}", what, ratio, tests.empty() ? " the baseline" : "", floor));
  };
  add("bandwidth under", tolerance.bandwidth_ratio, format_bit_rate(tolerance.bandwidth_floor));
  add("p50 over", tolerance.latency_ratio, format_time(tolerance.latency_floor));
  add("p99 over", tolerance.tail_ratio, format_time(tolerance.tail_floor));
  return tests.empty() ? "outliers  are not looked for in bandwidth or latency"
                       : fmt::format("outliers  {}", fmt::join(tests, "; "));
}

std::string judgement_lines(const MeshResult& result) {
  const std::string rails = short_list(result.rails.size(), [&](size_t rail) { return result.rails[rail].device; });
  std::string headline = fmt::format("{} ranks{}", result.ranks.size(), rails.empty() ? "" : " on " + rails);
  if (!result.suspects.empty())
    headline = fmt::format("{} among {}", counted(result.suspects.size(), "suspect"), headline);
  Judgement first{result.outcome};
  // Where a finding stands in for a line of its own, it is kept as an error is.
  const auto is_kept = [](const Finding& finding) {
    return finding.severity == Severity::kError || tells_of_oversubscription(finding);
  };
  for (const Finding& finding : result.findings) {
    if (is_kept(finding) || first.findings.size() < kMostFindings) first.findings.push_back(finding);
  }
  const size_t more = result.findings.size() - first.findings.size();
  const std::string text = judgement_text(first, headline, Style()) +
                           (more > 0 ? fmt::format("and {} more warnings or notes, which --json lists\n", more) : "");
  return text.empty() ? text : text + '\n';
}

std::string summary(const MeshResult& result, const Overview& overview) {
  const RankNames names(result.host_names());
  std::string text = judgement_lines(result);
  const auto add = [&](const Lines& lines) {
    for (const std::string& line : lines) text += terminal_text(line) + '\n';
  };
  add(heading(result, overview));
  text += fleet_table(result);
  add(limited(rail_lines(result), kRailLines));
  add(node_check_lines(result));
  add(oversubscription_lines(result));
  if (overview.contention) add(contention_lines(*overview.contention, names));
  if (result.plan.tolerance) add({tolerance_line(*result.plan.tolerance)});
  add(limited(rail_numa_lines(result), kNumaLines));
  add(skipped_lines(result));
  add(limited(difference_lines(result, names), kDifferenceLines));
  Lines unstable;
  for (const Suspect& suspect : result.unstable)
    unstable.push_back(fmt::format("unstable  {}: {}", names.with_devices(suspect), suspect.reason));
  add(limited(unstable, kUnstableLines));
  if (const std::string matrix = draw_matrix(result); !matrix.empty()) text += '\n' + matrix;
  Lines ending;
  if (!result.drain.empty()) ending.push_back("drain     " + host_ranges(result.drain, RangeStyle::kSlurm));
  if (result.status == Status::kOk || !result.suspects.empty() || !result.drain.empty())
    ending.push_back(result.verdict);
  if (!ending.empty()) text += '\n';
  add(ending);
  return text;
}

}  // namespace
}  // namespace rackgauge::mesh

void rackgauge::print(const MeshResult& result, Terminal& terminal) {
  const bool did_not_start = result.error && (result.error->phase == Phase::kStartUp || result.ranks.empty());
  if (result.overview && !did_not_start) terminal.print(mesh::summary(result, *result.overview));
}
