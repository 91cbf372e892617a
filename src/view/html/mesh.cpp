
#include <bit>

#include "base/units.h"
#include "view/html/plot.h"
#include "view/html/sections.h"

namespace rackgauge::html {
namespace {

using mesh::PathRow;
using mesh::Performance;
using mesh::RailStep;

constexpr size_t kMostRailSteps = 16;
constexpr size_t kMostCellsAcross = 128;
constexpr size_t kWorstPairs = 10;
constexpr size_t kMostMeshRows = 200;
constexpr size_t kMostValuesOfAFact = 6;
constexpr size_t kMostHostsNamed = 4;

// None if it was not measured, or is beyond what sums and ratios can hold.
std::optional<double> if_measured(double figure) {
  return std::abs(figure) < 1e30 ? std::optional(figure) : std::nullopt;
}

struct PathQuantity {
  std::optional<double> in(const Performance& figures) const { return if_measured(figures.*figure); }

  double Performance::*figure;
  const char* title;
  const char* unit;
  bool less_is_worse;
  std::string (*text)(std::optional<double>);
};

std::string path_time_text(std::optional<double> ns) { return ns ? mesh::percentile_text(*ns) : ""; }

constexpr auto kPathQuantities =
    std::to_array<PathQuantity>({{&Performance::bytes_per_s, "Bandwidth", "B/s", true, bandwidth_text},
                                 {&Performance::p99_ns, "p99", "ns", false, path_time_text},
                                 {&Performance::p50_ns, "p50", "ns", false, path_time_text}});

// What the charts need of a row. A path that failed has no figures.
struct ChartedPath {
  mesh::Rank from;
  mesh::Rank to;
  bool failed;
  bool retest;
  Performance figures;
};

using ChartedPaths = std::vector<ChartedPath>;

std::string if_counted(uint64_t number) { return number == 0 ? "" : std::to_string(number); }

std::string step_label(const RailStep& step) {
  return joined({step.device, step.step == 0 ? "" : fmt::format("step {}", step.step),
                 step.size_bytes == 0 ? "" : format_size(step.size_bytes),
                 with_unit(rate_text(if_measured(step.target_ops_per_s)), "ops/s")});
}

class MeshPage {
 public:
  explicit MeshPage(const MeshResult& result)
      : result_(result), overview_(result.overview.value_or(mesh::Overview())), hosts_(result.host_names()) {
    for (const mesh::Suspect& suspect : result.suspects) {
      if (suspect.is_node()) suspect_nodes_.push_back(suspect.ranks.front());
    }
  }

  void add_to(Page& page, const std::string& name) {
    page.add(verdict(name));

    std::vector<ChartedPaths> paths(std::min(overview_.steps.size(), kMostRailSteps));
    Table failed({"From", "To", "Device", "Status", "*Why"}, kMostMeshRows);
    result_.pairs.for_each([&](const PathRow& row) {
      hosts_.resize(std::max<size_t>(hosts_.size(), std::max(row.from, row.to) + 1));
      if (!row.ok()) {
        failed.add(
            {rank_name(row.from), rank_name(row.to), row.device, name_of(mesh::kPathStatuses, row.status), row.reason});
      }
      for (size_t index = 0; index < paths.size(); ++index) {
        if (overview_.steps[index].step == row.step && overview_.steps[index].device == row.device)
          paths[index].push_back({row.from, row.to, !row.ok(), row.retest, row.ok() ? row.figures : Performance()});
      }
    });
    std::vector<View> views;
    for (size_t index = 0; index < paths.size(); ++index) {
      const RailStep& step = overview_.steps[index];
      if (!paths[index].empty()) views.push_back({page.new_id(), step_label(step), charts(step, paths[index])});
    }
    Html section = picker(views, 0);
    if (overview_.steps.size() > paths.size()) {
      section += note(fmt::format("Of {} devices and steps, the {} of the last steps are here.", overview_.steps.size(),
                                  paths.size()));
    }
    section += shares();
    section += titled("Failed pairs", failed.html());
    section += skipped_rails();
    section += differences();
    page.add("Mesh", name, section += titled("Machines and command line", machines()));
  }

 private:
  std::string rank_name(size_t rank) const {
    return rank >= hosts_.size() || hosts_[rank].empty() ? fmt::format("rank {}", rank)
                                                         : fmt::format("{} (rank {})", hosts_[rank], rank);
  }

  Verdict verdict(const std::string& name) const {
    const mesh::PlanSummary& plan = result_.plan;
    Verdict verdict{.name = name,
                    .about = joined({"mesh", counted(hosts_.size(), "rank"),
                                     std::string(plan.pattern ? name_of(mesh::kPatterns, *plan.pattern) : ""),
                                     joined({plan.op, plan.transport}, " over ")}),
                    .headline = result_.verdict,
                    .figures = {{"measurements", overview_.measurements}, {"failed", overview_.failed}}};
    // The findings, or else the table, have the reason.
    if (result_.suspects.size() == 1 || !result_.findings.empty())
      verdict.headline = verdict.headline.substr(0, verdict.headline.find(": "));
    const mesh::FleetFigures* fleet =
        overview_.steps.empty() ? nullptr : result_.fleet_figures(overview_.steps.front());
    if (fleet != nullptr) {
      for (const PathQuantity& quantity : kPathQuantities)
        verdict.figures.emplace_back("fleet's " + to_lower(quantity.title), quantity.text(quantity.in(fleet->usual)));
      if (overview_.steps.size() > 1) verdict.figures.emplace_back("of", step_label(overview_.steps.front()));
    }
    Table table({"Suspect", "*Hosts", "Ranks", "Devices", "Side", "*Why"});
    const auto add_row = [&](const Html& kind, const mesh::Suspect& suspect) {
      const bool has_side = suspect.side != mesh::Side::kUnknown || !suspect.evidence.empty();
      table.add({kind, joined(suspect.hosts), fmt::to_string(fmt::join(suspect.ranks, ", ")), joined(suspect.devices),
                 has_side ? name_of(mesh::kSides, suspect.side) : "",
                 joined({suspect.reason, suspect.evidence}, "; ")});
    };
    for (const mesh::Suspect& suspect : result_.suspects)
      add_row(tag(Tone::kBad, name_of(mesh::kSuspectKinds, suspect.kind)), suspect);
    for (const mesh::Suspect& suspect : result_.unstable)
      add_row(tag(Tone::kCaution, fmt::format("unstable {}", name_of(mesh::kSuspectKinds, suspect.kind))), suspect);
    verdict.details = table.html();
    if (overview_.simulated) verdict.details += paragraph(kSimulatedWords);
    verdict.apply_judgement(result_);
    verdict.apply_status(result_.status, result_.error);
    return verdict;
  }

  // The heat map, the plot by rank and the worst pairs, for the first two quantities that were measured.
  Html charts(const RailStep& step, const ChartedPaths& paths) const {
    std::vector<Html> parts;
    for (const PathQuantity& quantity : kPathQuantities) {
      const auto has_it = [&](const ChartedPath& path) { return quantity.in(path.figures).has_value(); };
      if (parts.size() == 2 || std::ranges::none_of(paths, has_it)) continue;
      Html part = heat_map(step, paths, quantity);
      part += draw(plot_by_rank(paths, quantity));
      parts.push_back(part += worst_pairs(paths, quantity));
    }
    return parts.empty() ? heat_map(step, paths, kPathQuantities.front()) : columns(parts);
  }

  // data/page/heat_map.js draws it. Beyond 128 ranks a cell is a block of pairs, and shows the worst of them. Colours
  // are relative to the fleet's figure, or to the best pair for a step that has none.
  Html heat_map(const RailStep& step, const ChartedPaths& paths, const PathQuantity& quantity) const {
    struct Cell {
      const ChartedPath* worst;
      size_t pairs = 0;
      size_t failed = 0;
    };
    // A power of two, as racks and switches tend to be.
    const size_t block = std::bit_ceil((hosts_.size() + kMostCellsAcross - 1) / kMostCellsAcross);
    std::map<std::pair<size_t, size_t>, Cell> cells;
    std::optional<double> best;
    size_t drawn = 0;
    for (const ChartedPath& path : paths) {
      const std::optional<double> value = quantity.in(path.figures);
      if (!value && !path.failed) continue;
      Cell& cell = cells.try_emplace({path.from / block, path.to / block}, Cell{&path}).first->second;
      ++drawn;
      ++cell.pairs;
      cell.failed += path.failed ? 1 : 0;
      if (value && (!best || (*value > *best) == quantity.less_is_worse)) best = value;
      const std::optional<double> worst = quantity.in(cell.worst->figures);
      if (worst && (!value || (*value < *worst) == quantity.less_is_worse)) cell.worst = &path;
    }
    if (cells.empty()) return {};
    const mesh::FleetFigures* fleet = result_.fleet_figures(step);
    const std::optional<double> baseline = fleet != nullptr ? quantity.in(fleet->usual) : std::nullopt;
    const Html data = data_element([&](JsonWriter& json) {
      json.add("unit", quantity.unit);
      json.add("less_is_worse", quantity.less_is_worse);
      if (!quantity.less_is_worse) json.add("lost_from", double{mesh::kLostTime});
      json.add("baseline", shortened(baseline ? baseline : best));
      json.add("baseline_name", baseline ? "fleet" : "best");
      json.add("ranks", hosts_.size());
      json.add("block", block);
      json.add_plain("hosts", to_json(hosts_));
      json.add_plain("suspects", to_json(suspect_nodes_));
      json.open_array("cells", JsonWriter::kOneLine);
      for (const auto& [place, cell] : cells) {
        json.open_array({}, JsonWriter::kOneLine);
        json.add({}, cell.worst->from);
        json.add({}, cell.worst->to);
        json.add({}, shortened(quantity.in(cell.worst->figures)));
        json.add({}, cell.pairs);
        json.add({}, cell.failed);
        json.close();
      }
      json.close();
    });
    const std::string scope = block > 1              ? fmt::format("the worst pair of {0} by {0} ranks", block)
                              : cells.size() < drawn ? "the worst of each pair's measurements"
                                                     : "";
    return markup(
        R"(<figure class="heat"><figcaption><b>{}</b></figcaption><canvas role="img" aria-label="{}"></canvas>)"
        R"(<output>Point at a cell for its hosts and its figure.</output>{}</figure>)",
        joined({quantity.title, scope}, ": "), quantity.title, data);
  }

  // A slow node stands out here even where its few pairs are lost in a large map.
  Plot plot_by_rank(const ChartedPaths& paths, const PathQuantity& quantity) const {
    Plot plot{.title = fmt::format("{} of each rank: the median of its pairs", quantity.title),
              .x = {"Node", "rank", false, static_cast<double>(hosts_.size() - 1)},
              .y = {quantity.title, quantity.unit, !quantity.less_is_worse},
              .size = "medium"};
    const auto is_lost = [&](const ChartedPath& path) { return quantity.in(path.figures) >= mesh::kLostTime; };
    if (!quantity.less_is_worse && std::ranges::any_of(paths, is_lost)) plot.title += ", with lost as one hour";
    for (const bool sends : {true, false}) {
      std::vector<std::vector<double>> by_rank(hosts_.size());
      for (const ChartedPath& path : paths) {
        if (const std::optional<double> value = quantity.in(path.figures))
          by_rank[sends ? path.from : path.to].push_back(*value);
      }
      plot.lines.push_back({sends ? "from it" : "to it", plot.lines.size(), "points"});
      for (size_t rank = 0; rank < by_rank.size(); ++rank) {
        std::vector<double>& values = by_rank[rank];
        if (values.empty()) continue;
        std::ranges::sort(values);
        plot.lines.back().points.push_back(
            {static_cast<double>(rank), (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2});
      }
    }
    if (suspect_nodes_.size() > kHues) return plot;
    for (const size_t rank : suspect_nodes_)
      plot.rules.push_back({.label = rank_name(rank), .x = static_cast<double>(rank)});
    return plot;
  }

  Html worst_pairs(const ChartedPaths& paths, const PathQuantity& quantity) const {
    std::vector<std::pair<double, const ChartedPath*>> measured;
    for (const ChartedPath& path : paths) {
      if (const std::optional<double> value = quantity.in(path.figures))
        measured.emplace_back(quantity.less_is_worse ? *value : -*value, &path);
    }
    const size_t shown = std::min(measured.size(), kWorstPairs);
    std::partial_sort(measured.begin(), measured.begin() + shown, measured.end());
    Table table({"From", "To", fmt::format(">{}", quantity.title), ""});
    for (const auto& [order, path] : std::span(measured).first(shown)) {
      table.add({rank_name(path->from), rank_name(path->to), quantity.text(quantity.in(path->figures)),
                 path->retest ? tag(Tone::kPlain, "retest") : Html()});
    }
    return titled("Worst pairs", table.html());
  }

  Html shares() const {
    Table table({">Round", ">Step", "Device", ">Senders", ">Together", ">Fairness", "Least", "Most"}, kMostMeshRows);
    const auto text = [&](const mesh::SenderShare& sender) {
      return fmt::format("{} for {}", percent_text(if_measured(sender.share)), rank_name(sender.from));
    };
    result_.groups.for_each([&](const mesh::SenderGroup& group) {
      if (group.senders.empty()) return;
      const auto [least, most] = group.extremes();
      table.add({if_counted(group.round), if_counted(group.step), group.device, group.senders.size(),
                 bandwidth_text(if_measured(group.bytes_per_s)), number_text(if_measured(group.fairness)), text(least),
                 text(most)});
    });
    return titled("Shares", table.html());
  }

  // This table covers every rail, whereas machines() has only the first rail's ports.
  Html differences() const {
    Table table({"Fact", "Device", "Is", "On most", "*Hosts"}, kMostMeshRows);
    for (const mesh::Difference& odd : result_.differences) {
      table.add({odd.fact, odd.device, odd.value, odd.usual,
                 odd.hosts.size() > kMostMeshRows ? counted(odd.hosts.size(), "host") : joined(odd.hosts)});
    }
    return titled("Differences", table.html());
  }

  Html skipped_rails() const {
    Table table({"Device", "Why", "*Set up on"}, kMostMeshRows);
    for (const mesh::SkippedRail& rail : result_.skipped_rails) {
      const size_t hosts = rail.hosts.size();
      table.add({rail.name, rail.reason ? name_of(mesh::kSkipReasons, *rail.reason) : "",
                 hosts == 0 || hosts > kMostHostsNamed ? counted(hosts, "host") : joined(rail.hosts)});
    }
    return titled("Rails that were not tested", table.html());
  }

  // For each fact, the usual value, and who has another. Facts that most ranks have to themselves are left out.
  Html machines() const {
    std::map<std::string, std::map<std::string, std::vector<std::string>>> holders;
    for (const mesh::RankFacts& rank : result_.ranks) {
      const auto add = [&](const char* fact, const std::string& value) {
        if (!value.empty()) holders[fact][value].push_back(rank.host);
      };
      const auto bits_per_s = static_cast<double>(rank.port.link_bits_per_s);
      add("cpu", rank.cpu);
      add("kernel", rank.kernel);
      add("device", rank.port.device);
      add("mtu", if_counted(rank.port.mtu));
      add("link rate", bits_per_s == 0 ? "" : format_bit_rate(bits_per_s / 8));
      add("firmware", rank.port.firmware);
    }
    const size_t ranks = result_.ranks.size();
    Facts facts = {{"Command", command_line(result_.command)}};
    for (const auto& [name, by_value] : holders) {
      std::vector<std::pair<std::string, std::vector<std::string>>> values(by_value.begin(), by_value.end());
      std::ranges::stable_sort(values, std::greater(), [](const auto& each) { return each.second.size(); });
      if (values.size() > kMostValuesOfAFact && values.front().second.size() * 2 < ranks) continue;
      Html lines;
      for (auto& [value, hosts] : std::span(values).first(std::min(values.size(), kMostValuesOfAFact))) {
        const std::string who = hosts.size() == ranks            ? ""
                                : hosts.size() > kMostHostsNamed ? " on " + counted(hosts.size(), "rank")
                                                                 : " on " + joined(hosts);
        lines += markup(R"({}<span class="note">{}</span><br>)", value, who);
      }
      if (values.size() > kMostValuesOfAFact) lines += fmt::format("and {} more", values.size() - kMostValuesOfAFact);
      facts.emplace_back(name, lines);
    }
    return list_of(facts);
  }

  const MeshResult& result_;
  mesh::Overview overview_;
  std::vector<std::string> hosts_;
  std::vector<size_t> suspect_nodes_;
};

}  // namespace

void add_mesh(Page& page, const std::string& name, const MeshResult& result) { MeshPage(result).add_to(page, name); }

}  // namespace rackgauge::html
