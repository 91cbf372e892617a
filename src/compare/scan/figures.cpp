// Finds the smallest causes of what got worse. On each rail it judges the fleet, then the groups that a scan suspects,
// then the nodes and last the links, and each leaves out what the earlier ones explain.
#include <numbers>

#include "base/wait.h"
#include "compare/scan/step_pair.h"
#include "stats/median.h"

namespace rackgauge::compare {
namespace {

using mesh::PathFigure;
using mesh::PathSample;
using mesh::SuspectKind;

// The chance that normal noise takes any figure of one kind, such as the nodes', beyond what is allowed for it.
constexpr double kScanRisk = 0.003;
// The standard errors of a median and of the best sixth, in those of a mean.
constexpr double kMedianError = 1.25;
constexpr double kBestSixthError = 1.5;
// A node or link that lost this much of its bandwidth, 45%, does not pass, even if that is not proven.
constexpr double kNearlyHalved = 0.6;

bool contains_host(std::span<const uint32_t> sorted, uint32_t host) { return std::ranges::binary_search(sorted, host); }

bool covers(const Culprit& group, const PathSample& path) {
  const bool from = contains_host(group.hosts, path.from);
  const bool to = contains_host(group.hosts, path.to);
  return group.kind == SuspectKind::kCut ? from != to : from || to;
}

bool has_suspect_on(std::span<const mesh::Suspect* const> suspects, std::string_view device) {
  return std::ranges::any_of(suspects, [&](const mesh::Suspect* suspect) { return is_on_rail(*suspect, device); });
}

// The paths of one rail that are explained already, in one scan.
struct Explained {
  Explained(ScanComparison& comparison, std::string_view device, std::vector<const mesh::Suspect*> Culprit::*suspects)
      : nodes(comparison.hosts.size()), groups_of(comparison.hosts.size()) {
    for (auto& [key, culprit] : comparison.culprits) {
      if (!has_suspect_on(culprit.*suspects, device)) continue;
      if (culprit.kind == SuspectKind::kLink) {
        if (culprit.hosts.size() == 2) links.emplace(culprit.hosts.front(), culprit.hosts.back());
        continue;
      }
      if (culprit.kind == SuspectKind::kCut || culprit.kind == SuspectKind::kSwitch) groups.push_back(&culprit);
      for (const uint32_t host : culprit.hosts) {
        if (culprit.kind == SuspectKind::kNode) {
          nodes[host] = true;
        } else {
          groups_of[host].push_back(&culprit);
        }
      }
    }
  }

  bool by_group(const PathSample& path) const {
    const auto covers_it = [&](const Culprit* group) { return covers(*group, path); };
    return std::ranges::any_of(groups_of[path.from], covers_it) || std::ranges::any_of(groups_of[path.to], covers_it);
  }
  bool by_node(const PathSample& path) const { return nodes[path.from] || nodes[path.to]; }
  // By anything but `host`, which is one of its ends.
  bool by_another(const PathSample& path, uint32_t host) const {
    return nodes[host == path.from ? path.to : path.from] || links.contains(std::minmax(path.from, path.to)) ||
           by_group(path);
  }

  std::vector<bool> nodes;
  std::set<std::pair<uint32_t, uint32_t>> links;
  std::vector<Culprit*> groups;
  std::vector<std::vector<const Culprit*>> groups_of;  // By host.
};

// One figure of one step, and what all of its tests share.
struct Series {
  const StepPair* pair = nullptr;
  PathFigure figure = PathFigure::kBandwidth;
  Margin one_path;
  bool is_widened = false;
  double deviation = 0;
  double fleet_harm = 0;
};

// Each host's paths in one direction.
using PathsByHost = std::vector<std::vector<const PathSample*>>;

class RailJudge {
 public:
  RailJudge(ScanComparison& comparison, CompareResult& result, std::span<const StepPair> steps)
      : comparison_(comparison),
        result_(result),
        steps_(steps),
        device_(steps.front().after.step.device),
        explained_before_(comparison, device_, &Culprit::old_suspects),
        explained_after_(comparison, device_, &Culprit::new_suspects) {}

  void run() {
    for (const StepPair& step : steps_) {
      for (const auto& [name, figure] : mesh::kPathFigures) judge_fleet(step, figure);
      find_unmeasured(step);
    }
    const mesh::Oversubscription* was_shared = oversubscription_of(comparison_.before, device_);
    const mesh::Oversubscription* is_shared = oversubscription_of(comparison_.after, device_);
    if (was_shared != nullptr && is_shared != nullptr) judge_oversubscription(*was_shared, *is_shared);
    // Most paths are then slow by one cause that is named already.
    if ((is_shared != nullptr && was_shared == nullptr) || is_newly_suspected_whole()) return;

    for (Series& series : series_) {
      // A fabric that is in trouble scatters more, and that is part of the one finding.
      if (std::vector<double> values = values_of(series.pair->after, series.figure).values;
          fleet_fell_ && !values.empty())
        series.deviation = std::max(series.deviation, log_deviation(series.figure, std::move(values)));
      for (Culprit* group : explained_after_.groups) judge_group(series, *group);
    }
    paths_contend_ = was_shared != nullptr || is_shared != nullptr;
    for (const Series& series : series_) judge_nodes(series);
    for (const Series& series : series_) {
      if (!paths_contend_ && series.figure != PathFigure::kLoss) judge_links(series);
    }
  }

 private:
  bool is_chosen(PathFigure figure) const {
    const std::vector<std::string>& chosen = comparison_.rules.figures;
    return chosen.empty() || std::ranges::count(chosen, name_of(mesh::kPathFigures, figure)) > 0;
  }

  bool is_newly_suspected_whole() const {
    const auto whole = comparison_.culprits.find({SuspectKind::kRail, {}});
    return whole != comparison_.culprits.end() && has_suspect_on(whole->second.new_suspects, device_) &&
           !has_suspect_on(whole->second.old_suspects, device_);
  }

  // How many standard deviations to allow each of that many tests in each step and figure: Bonferroni's correction.
  double deviations_for(size_t tests) const {
    constexpr double kAsGoodAsNormal = 1e4;
    const size_t all = std::max<size_t>(tests, 1) * comparison_.after.paths.steps.size() * mesh::kPathFigures.size();
    return critical_t(kAsGoodAsNormal, 2 * kScanRisk / static_cast<double>(all));
  }

  static double error_of_difference(const PathValues& before, const PathValues& after) {
    const auto inverse = [](const PathValues& paths) {
      return 1 / std::max(static_cast<double>(paths.values.size()), 1.0);
    };
    return std::sqrt(inverse(before) + inverse(after));
  }

  TestedFigure test(const FigureTest& what) const { return run_test(what, comparison_.rules.tolerance); }

  // Only the fleet's rows are kept whatever they say. `regressions` is that of its culprit.
  void record(TestedFigure tested, Subject subject, const std::function<std::vector<FigureChange>&()>& regressions) {
    tested.change.subject = std::move(subject);
    if (tested.is_regression()) {
      regressions().push_back(tested.change);
    } else if (tested.concern != Concern::kNone) {
      comparison_.doubts.push_back({tested.change, tested.concern});
    }
    if (tested.concern != Concern::kNone || tested.change.subject.type == Subject::kFleet)
      result_.changes.push_back(std::move(tested.change));
  }

  void record(TestedFigure tested, Subject subject, SuspectKind kind, const std::vector<uint32_t>& hosts) {
    record(std::move(tested), std::move(subject),
           [&]() -> std::vector<FigureChange>& { return comparison_.culprit(kind, hosts).regressions; });
  }

  // How far whole runs may differ, which nothing within one run shows.
  Margin fleet_margin(const Series& series) const {
    constexpr double kTailDrift = 0.25;
    if (series.is_widened || series.figure == PathFigure::kLoss) return series.one_path.halved();
    if (series.figure == PathFigure::kBandwidth) return {};
    const std::string& transport = comparison_.after.result.plan.transport;
    const bool crosses_kernel = transport == "tcp" || transport == "udp";
    return {
        series.figure == PathFigure::kP99 ? std::log1p(kTailDrift) : 0,
        crosses_kernel ? std::fmin(kKernelDriftNs, series.pair->before.usual[PathFigure::kP50] * kMostKernelDrift) : 0};
  }

  static double large_for_fleet(const Series& series) {
    // 17%, 45% and 90%, as for a bench; and 30% of a bandwidth that shared CPUs may have set.
    const mesh::ByFigure<double> large = {
        {-std::log(series.is_widened ? 0.7 : 0.83), std::log(1.45), std::log(1.9), HUGE_VAL}};
    return series.figure == PathFigure::kBandwidth || !series.is_widened ? large[series.figure] : HUGE_VAL;
  }

  void add_unjudged(const StepPair& step, PathFigure figure, double before, double after) {
    TestedFigure tested = test({figure});
    const auto known = [](double value) { return std::isnan(value) ? std::nullopt : std::optional(value); };
    tested.change = {.figure = tested.change.figure,
                     .unit = tested.change.unit,
                     .better = tested.change.better,
                     .before = known(before),
                     .after = known(after),
                     .stands_against_pass = !std::isnan(before) || !comparison_.rules.figures.empty(),
                     .reason = std::isnan(before) ? "not in the old result" : "not in the new result"};
    if (tested.change.stands_against_pass) tested.concern = Concern::kMissing;
    record(std::move(tested), subject_of(Subject::kFleet, step.after.step), SuspectKind::kRail, {});
  }

  void judge_fleet(const StepPair& step, PathFigure figure) {
    if (!is_chosen(figure)) return;
    const double before = step.before.usual[figure];
    const bool all_failed = !step.after.paths.empty() && std::ranges::all_of(step.after.paths, &PathSample::failed);
    const double after = all_failed && figure == PathFigure::kBandwidth ? 0 : step.after.usual[figure];
    const auto was_measured = [&](const mesh::StepPaths& side) { return std::ranges::count(side.figures, figure) > 0; };
    if (comparison_.rules.figures.empty() && !was_measured(step.before) && !was_measured(step.after)) return;
    if (std::isnan(before) || std::isnan(after)) {
      if (!all_failed) add_unjudged(step, figure, before, after);
      return;
    }
    Series series{&step,
                  figure,
                  Margin::of_one_path(figure, comparison_),
                  Margin::is_widened(figure, comparison_),
                  step.deviation(figure),
                  std::max(log_harm(figure, before, after), 0.0)};
    const PathValues from = values_of(step.before, figure);
    const PathValues to = values_of(step.after, figure);
    FigureTest what{.figure = figure,
                    .before = before,
                    .after = after,
                    .noise = deviations_for(1) * kBestSixthError * series.deviation * error_of_difference(from, to),
                    .margin = fleet_margin(series),
                    .excused = excused_by_waits(figure, from, to),
                    .large = large_for_fleet(series)};
    if (series.is_widened && to.are_starved()) {
      what.margin = series.one_path;
      what.large = std::max(what.large, kNearlyHalved);
    }
    TestedFigure tested = test(what);
    ++result_.judged;
    fleet_fell_ |= tested.is_regression();
    record(std::move(tested), subject_of(Subject::kFleet, step.after.step), SuspectKind::kRail, {});
    series_.push_back(series);
  }

  void find_unmeasured(const StepPair& step) {
    std::vector<bool> is_awaited(comparison_.hosts.size());
    for (const uint32_t host : comparison_.after.numbers) is_awaited[host] = !explained_after_.nodes[host];
    for (const PathSample& path : step.after.paths) is_awaited[path.from] = is_awaited[path.to] = false;
    for (const PathSample& path : step.before.paths) {
      for (const uint32_t host : {path.from, path.to}) {
        if (is_awaited[host]) comparison_.unmeasured.insert(host);
      }
    }
  }

  void judge_oversubscription(const mesh::Oversubscription& before, const mesh::Oversubscription& after) {
    const auto is_known = [](double value) { return value >= 0 && std::isfinite(value); };
    if (!is_chosen(PathFigure::kBandwidth) || !is_known(before.together_bytes_per_s) ||
        !is_known(after.together_bytes_per_s))
      return;
    ++result_.judged;
    const FigureTest what{.before = before.together_bytes_per_s,
                          .after = after.together_bytes_per_s,
                          .margin = Margin::of_one_path(PathFigure::kBandwidth, comparison_)};
    if (fleet_fell_) return;
    record(test(what), {.type = Subject::kOversubscription, .device = device_},
           [&]() -> std::vector<FigureChange>& { return comparison_.oversubscription_regressions; });
  }

  // A test of the medians of some paths, of which each side has at least one.
  FigureTest median_test(const Series& series, const PathValues& before, const PathValues& after,
                         double deviations) const {
    const bool is_bandwidth = series.figure == PathFigure::kBandwidth;
    const Margin usual = is_bandwidth && !series.is_widened ? Margin() : series.one_path.halved();
    const bool is_up_to_cpus = series.is_widened && (!is_bandwidth || after.are_starved());
    return {.figure = series.figure,
            .before = better_median(series.figure, before.values),
            .after = better_median(series.figure, after.values),
            .fleet_harm = series.fleet_harm,
            .noise = deviations * kMedianError * series.deviation * error_of_difference(before, after),
            .margin = fleet_fell_ || is_up_to_cpus ? series.one_path : usual,
            // Where ranks have CPUs of their own, a node that waits for them is at fault.
            .excused = series.is_widened ? excused_by_waits(series.figure, before, after) : 0,
            .large = is_bandwidth && !is_up_to_cpus ? kNearlyHalved : HUGE_VAL};
  }

  // A fault may be of one direction, which the other's paths would hide. The one that worsened more is judged.
  void judge_group(const Series& series, const Culprit& group) {
    stop_if_interrupted();
    const auto values_in = [&](const mesh::StepPaths& step, const Explained& explained, bool outward) {
      PathValues paths;
      for (const PathSample& path : step.paths) {
        if (!explained.by_node(path) && covers(group, path) &&
            contains_host(group.hosts, outward ? path.from : path.to))
          paths.add(path, series.figure);
      }
      return paths;
    };
    PathValues before;
    PathValues after;
    std::optional<double> worst;
    for (const bool outward : {true, false}) {
      PathValues old_paths = values_in(series.pair->before, explained_before_, outward);
      PathValues new_paths = values_in(series.pair->after, explained_after_, outward);
      if (old_paths.values.empty() || new_paths.values.empty()) continue;
      // The floor keeps a loss of 0 from making every change infinite.
      const double change =
          (lower_median(new_paths.values) + mesh::kLossFloor) / (lower_median(old_paths.values) + mesh::kLossFloor);
      if (worst && !mesh::is_worse(series.figure, change, *worst)) continue;
      worst = change;
      before = std::move(old_paths);
      after = std::move(new_paths);
    }
    if (!worst) return;
    ++result_.judged;
    Subject subject =
        subject_of(group.kind == SuspectKind::kCut ? Subject::kCut : Subject::kSwitch, series.pair->after.step);
    subject.hosts = comparison_.host_names(group.hosts);
    record(test(median_test(series, before, after, deviations_for(2 * explained_after_.groups.size()))),
           std::move(subject), group.kind, group.hosts);
  }

  // What the tests of one series' nodes share.
  struct NodeTests {
    std::array<PathsByHost, 2> before;  // Of senders, and of receivers.
    std::array<PathsByHost, 2> after;
    double deviations = 0;
    double old_worst = 0;  // What 99% of the old scan's healthy paths reached.
  };

  NodeTests node_tests(const Series& series) const {
    const auto by_host = [&](const mesh::StepPaths& step) {
      std::array<PathsByHost, 2> paths = {PathsByHost(comparison_.hosts.size()), PathsByHost(comparison_.hosts.size())};
      for (const PathSample& path : step.paths) {
        paths[0][path.from].push_back(&path);
        paths[1][path.to].push_back(&path);
      }
      return paths;
    };
    PathValues sound;
    for (const PathSample& path : series.pair->before.paths) {
      if (!path.failed && !explained_before_.by_node(path) && !explained_before_.by_another(path, path.from))
        sound.add(path, series.figure);
    }
    return {
        by_host(series.pair->before), by_host(series.pair->after), deviations_for(2 * comparison_.hosts.size()),
        sound.values.empty() ? mesh::kUnmeasured : quantile_from_best(series.figure, std::move(sound.values), 0.99)};
  }

  struct NodeChange {
    TestedFigure tested;
    double mean_harm = 0;
  };

  // None if the host has too few paths to tell it from a link.
  std::optional<NodeChange> test_node(const Series& series, const NodeTests& tests, uint32_t host,
                                      size_t direction) const {
    const PathFigure figure = series.figure;
    PathValues before;
    PathValues after;
    bool has_other_partners = paths_contend_;
    for (const PathSample* path : tests.before[direction][host]) {
      if (!explained_before_.by_another(*path, host)) before.add(*path, figure);
    }
    for (const PathSample* path : tests.after[direction][host]) {
      if (explained_after_.by_another(*path, host)) continue;
      after.add(*path, figure);
      has_other_partners |= series.pair->find_link(path->from, path->to) == nullptr;
    }
    if (before.values.empty() || after.values.size() < 2) return std::nullopt;

    const FigureTest what = median_test(series, before, after, tests.deviations);
    NodeChange change{test(what)};
    if (change.tested.concern == Concern::kNone) return change;
    const double expected = harmed(figure, what.before, series.fleet_harm);
    for (const double value : after.values)
      change.mean_harm += log_harm(figure, expected, value) / static_cast<double>(after.values.size());
    // A node is worse with nearly all of its partners. Behind a bad uplink, it is healthy with its neighbours.
    const bool is_with_most = log_harm(figure, expected, quantile_from_best(figure, after.values, 0.25)) >
                              log_harm(figure, expected, what.after) / 2;
    // Other partners may only be further away, so the node must then also be worse than the old fleet's far paths.
    const bool is_only_further =
        has_other_partners && log_harm(figure, tests.old_worst, what.after) <= series.fleet_harm + what.noise / 4;
    if (!is_with_most || is_only_further) change.tested.concern = Concern::kNone;
    return change;
  }

  // The worst node is named first, and the others are then judged again without their paths to it.
  void judge_nodes(const Series& series) {
    stop_if_interrupted();
    const NodeTests tests = node_tests(series);
    std::vector<std::tuple<double, uint32_t, size_t>> candidates;
    for (uint32_t host = 0; host < comparison_.hosts.size(); ++host) {
      for (const size_t direction : {0, 1}) {
        const std::optional<NodeChange> change = test_node(series, tests, host, direction);
        result_.judged += change ? 1 : 0;
        if (change && change->tested.concern != Concern::kNone)
          candidates.emplace_back(-change->mean_harm, host, direction);
      }
    }
    std::ranges::sort(candidates);
    for (const auto& [order, host, direction] : candidates) {
      std::optional<NodeChange> change = test_node(series, tests, host, direction);
      if (!change || change->tested.concern == Concern::kNone) continue;
      // A doubt about a node must not hide one of its links that is proven worse.
      if (change->tested.is_regression()) explained_after_.nodes[host] = true;
      Subject subject = subject_of(Subject::kNode, series.pair->after.step);
      subject.hosts = {comparison_.hosts.name(host)};
      subject.direction = direction == 0 ? "sends" : "receives";
      record(std::move(change->tested), std::move(subject), SuspectKind::kNode, {host});
    }
  }

  // `is_twofold` is for a link whose other direction must bear it out.
  FigureTest link_test(const Series& series, const StepPair::Link& link, double deviations, bool is_twofold) const {
    const bool is_bandwidth = series.figure == PathFigure::kBandwidth;
    FigureTest what{.figure = series.figure,
                    .before = link.before->figures[series.figure],
                    .after = link.after->failed && is_bandwidth ? 0 : link.after->figures[series.figure],
                    .fleet_harm = series.fleet_harm,
                    .noise = deviations * series.deviation * (is_twofold ? 1 : std::numbers::sqrt2),
                    .margin = is_twofold ? series.one_path.halved() : series.one_path};
    if (is_bandwidth) what.large = std::max(kNearlyHalved, what.noise);
    if (!series.is_widened) return what;
    const PathValues before{.cpu_waits = {link.before->cpu_wait_share}};
    const PathValues after{.cpu_waits = {link.after->cpu_wait_share}};
    if (after.are_starved()) {
      // One measurement may have lost its CPU for most of its time, which is no news where ranks share them.
      what.margin.harm = 2 * series.one_path.harm;
      what.large = HUGE_VAL;
    }
    what.excused = excused_by_waits(series.figure, before, after);
    return what;
  }

  void judge_links(const Series& series) {
    stop_if_interrupted();
    const double deviations = deviations_for(series.pair->links.size());
    for (const StepPair::Link& link : series.pair->links) {
      const PathSample& path = *link.after;
      const FigureTest what = link_test(series, link, deviations, false);
      if (std::isnan(what.before + what.after) || explained_after_.by_node(path) || explained_after_.by_group(path))
        continue;
      ++result_.judged;
      if (log_harm(series.figure, what.before, what.after) <= what.margin.halved().harm) continue;
      TestedFigure tested = test(what);
      const StepPair::Link* back = series.pair->find_link(path.to, path.from);
      if (!tested.is_regression() && back != nullptr && series.figure == PathFigure::kBandwidth && !fleet_fell_ &&
          test(link_test(series, *back, deviations, true)).is_regression()) {
        if (TestedFigure borne_out = test(link_test(series, link, deviations, true)); borne_out.is_regression())
          tested = std::move(borne_out);
      }
      if (tested.concern == Concern::kNone) continue;
      Subject subject = subject_of(Subject::kLink, series.pair->after.step);
      subject.hosts = {comparison_.hosts.name(path.from), comparison_.hosts.name(path.to)};
      record(std::move(tested), std::move(subject), SuspectKind::kLink,
             {std::min(path.from, path.to), std::max(path.from, path.to)});
    }
  }

  ScanComparison& comparison_;
  CompareResult& result_;
  std::span<const StepPair> steps_;
  std::string device_;
  Explained explained_before_;
  Explained explained_after_;  // It gains each node that is found to be worse.
  std::vector<Series> series_;
  bool fleet_fell_ = false;
  bool paths_contend_ = false;  // A path's figure then depends on which others ran with it.
};

// Each direction counts, on each rail.
void count_links(std::span<const StepPair> steps, ScanChanges& changes) {
  std::vector<std::pair<uint32_t, uint32_t>> before;
  std::vector<std::pair<uint32_t, uint32_t>> after;
  for (const StepPair& step : steps) {
    for (const PathSample& path : step.before.paths) before.emplace_back(path.from, path.to);
    for (const PathSample& path : step.after.paths) after.emplace_back(path.from, path.to);
  }
  for (auto* paths : {&before, &after}) {
    std::ranges::sort(*paths);
    paths->erase(std::ranges::unique(*paths).begin(), paths->end());
  }
  const size_t both =
      std::ranges::count_if(after, [&](const auto& path) { return std::ranges::binary_search(before, path); });
  changes.paths_in_both += both;
  changes.paths_only_old += before.size() - both;
  changes.paths_only_new += after.size() - both;
}

}  // namespace

void compare_figures(ScanComparison& comparison, CompareResult& result) {
  std::vector<mesh::StepPaths>& before = comparison.before.paths.steps;
  std::vector<mesh::StepPaths>& after = comparison.after.paths.steps;
  // The steps are in the order of their keys, so those of a rail follow one another.
  for (size_t index = 0; index < after.size();) {
    std::vector<StepPair> steps;
    for (const std::string& device = after[index].step.device;
         index < after.size() && after[index].step.device == device; ++index)
      steps.emplace_back(before[index], after[index]);
    RailJudge(comparison, result, steps).run();
    count_links(steps, *result.scans);
  }
  std::ranges::stable_sort(result.changes, {}, &FigureChange::subject);
  result.regressions = std::ranges::count(result.changes, Verdict::kRegression, &FigureChange::verdict);
}

}  // namespace rackgauge::compare
