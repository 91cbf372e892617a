#include "view/html/mesh.h"

#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "view/html/heat_map.h"
#include "view/html/plot.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostRanks = 1 << 20;
constexpr size_t kMostSeries = 16;
constexpr size_t kWorstPairs = 10;
constexpr size_t kMostRows = 200;
constexpr size_t kMostValuesOfAFact = 6;
constexpr size_t kMostHostsNamed = 4;

struct Quantity {
  std::string_view key;
  const char* title;
  const char* unit;
  bool less_is_worse;
  std::string (*text)(std::optional<double>);
};

constexpr auto kQuantities = std::to_array<Quantity>({{"bytes_per_s", "Bandwidth", "B/s", true, bandwidth_text},
                                                      {"p99_ns", "p99", "ns", false, time_text},
                                                      {"p50_ns", "p50", "ns", false, time_text}});

struct SavedPair {
  std::optional<double> value(const Quantity& quantity) const {
    return failed ? std::nullopt : saved[quantity.key].number();
  }

  Field saved;
  size_t from;
  size_t to;
  bool failed;
};

size_t rank_of(const Field& saved) {
  const std::optional<size_t> rank = saved.index(kMostRanks);
  if (!rank) saved.refuse(fmt::format("a rank from 0 to {}", kMostRanks - 1));
  return *rank;
}

struct SavedMesh {
  explicit SavedMesh(const Field& saved) : document(saved) {
    for (const Field& rank : document["ranks"].is_list() ? document["ranks"].items() : std::vector<Field>())
      host_of(rank["rank"] ? rank_of(rank["rank"]) : hosts.size()) = rank["host"].text();
    for (const Field& pair : document["pairs"].items()) {
      const std::string status = pair["status"].text();
      pairs.push_back({pair, rank_of(pair["from"]), rank_of(pair["to"]), !status.empty() && status != "ok"});
      host_of(std::max(pairs.back().from, pairs.back().to));
    }
    for (const Field& suspect : document["suspects"].items()) {
      for (const Field& rank : suspect["ranks"].items()) {
        host_of(rank_of(rank));
        if (suspect["kind"].text() == "node") suspect_nodes.push_back(rank_of(rank));
      }
      for (const Field& device : suspect["devices"].items()) devices_with_findings.insert(device.text());
    }
    for (const Field& finding : document["findings"].items()) {
      for (const Field& subject : finding["subjects"].items()) devices_with_findings.insert(subject.text());
    }
  }

  std::string& host_of(size_t rank) {
    hosts.resize(std::max(hosts.size(), rank + 1));
    return hosts[rank];
  }

  std::string name_of(size_t rank) const {
    return rank >= hosts.size() || hosts[rank].empty() ? fmt::format("rank {}", rank)
                                                       : fmt::format("{} (rank {})", hosts[rank], rank);
  }

  Field document;
  std::vector<std::string> hosts;
  std::vector<SavedPair> pairs;
  std::vector<size_t> suspect_nodes;
  std::set<std::string> devices_with_findings;  // And their hosts.
};

// Pairs that can be compared: those of one device under one load.
struct Series {
  std::optional<double> median(const Quantity& quantity) const {
    std::vector<double> values;
    for (const SavedPair* pair : pairs) {
      if (const std::optional<double> value = pair->value(quantity)) values.push_back(*value);
    }
    return median_of(std::move(values));
  }

  std::string label;
  bool is_peak = false;
  std::vector<const SavedPair*> pairs;
};

// The last step comes first, since it has the heaviest load. Of an automatic sweep the peaks do, since its other steps
// have different rates for each pair. Rails with findings come before the rest.
std::vector<Series> series_of(const SavedMesh& mesh) {
  std::map<std::pair<double, std::string>, Series> by_key;
  for (const SavedPair& pair : mesh.pairs) {
    const Field saved = pair.saved;
    Series& series = by_key[{-saved["step"].number().value_or(1), saved["device"].text()}];
    if (series.pairs.empty() || series.pairs.back()->failed) {
      series.label = joined({saved["device"].text(), saved["step"] ? "step " + saved["step"].text() : "",
                             size_text(saved["size_bytes"].number()),
                             with_unit(rate_text(saved["target_ops_per_s"].number()), "ops/s")});
    }
    series.is_peak |= saved["peak"].is_true();
    series.pairs.push_back(&pair);
  }
  std::vector<Series> all;
  all.reserve(by_key.size());
  for (auto& [key, series] : by_key) all.push_back(std::move(series));
  std::ranges::stable_partition(all, &Series::is_peak);
  std::ranges::stable_partition(all, [&](const Series& series) {
    return mesh.devices_with_findings.contains(series.pairs.front()->saved["device"].text());
  });
  return all;
}

Verdict verdict_of(const std::string& name, const SavedMesh& mesh, const std::vector<Series>& series) {
  const Field plan = mesh.document["plan"];
  const std::vector<Field> suspects = mesh.document["suspects"].items();
  const size_t failed = std::ranges::count(mesh.pairs, true, &SavedPair::failed);
  Verdict verdict{.name = name,
                  .about = joined({"mesh", counted(mesh.hosts.size(), "rank"), plan["pattern"].text(),
                                   joined({plan["op"].text(), plan["transport"].text()}, " over ")}),
                  .tone = !suspects.empty()                  ? Tone::kBad
                          : failed > 0 || mesh.pairs.empty() ? Tone::kCaution
                                                             : Tone::kGood,
                  .outcome = suspects.empty() ? "No suspect" : counted(suspects.size(), "suspect"),
                  .headline = mesh.document["verdict"].text(),
                  .figures = {{"measured", mesh.pairs.size() - failed}, {"failed", failed}}};
  // The findings, or else the table, have the reason.
  if (suspects.size() == 1 || !mesh.document["findings"].items().empty())
    verdict.headline = verdict.headline.substr(0, verdict.headline.find(": "));
  if (verdict.headline.empty())
    verdict.headline = fmt::format("{} among {}", verdict.outcome, counted(mesh.hosts.size(), "rank"));
  if (!series.empty()) {
    for (const Quantity& quantity : kQuantities)
      verdict.figures.emplace_back(fmt::format("median {}", to_lower(quantity.title)),
                                   quantity.text(series.front().median(quantity)));
  }
  if (series.size() > 1) verdict.figures.emplace_back("of", series.front().label);
  Table table({"Suspect", "*Hosts", "Ranks", "Devices", "Side", "*Why"});
  const auto add_row = [&](const Html& kind, const Field& suspect) {
    table.add({kind, suspect["hosts"].text(), suspect["ranks"].text(), suspect["devices"].text(),
               suspect["side"].text(), joined({suspect["reason"].text(), suspect["evidence"].text()}, "; ")});
  };
  for (const Field& suspect : suspects) add_row(tag(Tone::kBad, suspect["kind"].text()), suspect);
  for (const Field& dip : mesh.document["unstable"].items())
    add_row(tag(Tone::kCaution, "unstable " + dip["kind"].text()), dip);
  verdict.details = table.html();
  const auto is_simulated = [](const SavedPair& pair) {
    return pair.saved["flags"].text().find("simulated") != std::string::npos;
  };
  if (std::ranges::any_of(mesh.pairs, is_simulated)) verdict.details += paragraph(kSimulatedWords);
  verdict.show_judgement(mesh.document);
  verdict.heed_status(mesh.document);
  return verdict;
}

Html map_of(const SavedMesh& mesh, const Series& series, const Quantity& quantity) {
  HeatMap map{quantity.title, quantity.unit, quantity.less_is_worse, mesh.hosts, mesh.suspect_nodes};
  for (const SavedPair* pair : series.pairs) {
    const std::optional<double> value = pair->value(quantity);
    if (value || pair->failed) map.pairs.push_back({pair->from, pair->to, value});
  }
  return draw(map);
}

// A slow node stands out here even where its few pairs are lost in a large map.
Plot plot_by_rank(const SavedMesh& mesh, const Series& series, const Quantity& quantity) {
  Plot plot{.title = fmt::format("{} of each rank: the median of its pairs", quantity.title),
            .x = {"Node", "rank", false, static_cast<double>(mesh.hosts.size() - 1)},
            .y = {quantity.title, quantity.unit, !quantity.less_is_worse},
            .size = "medium"};
  for (const bool sends : {true, false}) {
    std::map<size_t, std::vector<double>> by_rank;
    for (const SavedPair* pair : series.pairs) {
      if (const std::optional<double> value = pair->value(quantity))
        by_rank[sends ? pair->from : pair->to].push_back(*value);
    }
    plot.lines.push_back({sends ? "from it" : "to it", plot.lines.size(), "points"});
    for (auto& [rank, values] : by_rank)
      plot.lines.back().points.push_back({static_cast<double>(rank), median_of(std::move(values))});
  }
  if (mesh.suspect_nodes.size() > kHues) return plot;
  for (const size_t rank : mesh.suspect_nodes)
    plot.rules.push_back({.label = mesh.name_of(rank), .x = static_cast<double>(rank)});
  return plot;
}

Html worst_pairs(const SavedMesh& mesh, const Series& series, const Quantity& quantity) {
  std::vector<std::pair<double, const SavedPair*>> measured;
  for (const SavedPair* pair : series.pairs) {
    if (const std::optional<double> value = pair->value(quantity))
      measured.emplace_back(quantity.less_is_worse ? *value : -*value, pair);
  }
  const size_t shown = std::min(measured.size(), kWorstPairs);
  std::partial_sort(measured.begin(), measured.begin() + shown, measured.end());
  Table table({"From", "To", fmt::format(">{}", quantity.title), ""});
  for (const auto& [order, pair] : std::span(measured).first(shown)) {
    table.add({mesh.name_of(pair->from), mesh.name_of(pair->to), quantity.text(pair->value(quantity)),
               pair->saved["retest"].is_true() ? tag(Tone::kPlain, "retest") : Html()});
  }
  return titled("Worst pairs", table.html());
}

Html failed_pairs(const SavedMesh& mesh) {
  Table table({"From", "To", "Device", "Status", "*Why"}, kMostRows);
  for (const SavedPair& pair : mesh.pairs) {
    if (!pair.failed) continue;
    table.add({mesh.name_of(pair.from), mesh.name_of(pair.to), pair.saved["device"].text(), pair.saved["status"].text(),
               joined({pair.saved["reason"].text(), pair.saved["error"].text()})});
  }
  return titled("Failed pairs", table.html());
}

// Senders that contended.
Html groups_of(const SavedMesh& mesh) {
  Table table({">Round", ">Step", "Device", ">Senders", ">Together", ">Fairness", "Least", "Most"}, kMostRows);
  for (const Field& group : mesh.document["groups"].items()) {
    const std::vector<Field> senders = group["senders"].items();
    if (senders.empty()) continue;
    const auto share_of = [](const Field& sender) { return sender["share"].number().value_or(0); };
    const auto text_of = [&](const Field& sender) {
      return fmt::format("{} for {}", percent_text(share_of(sender)), mesh.name_of(rank_of(sender["from"])));
    };
    const auto [least, most] = std::ranges::minmax(senders, {}, share_of);
    table.add({group["round"].text(), group["step"].text(), group["device"].text(), fmt::to_string(senders.size()),
               bandwidth_text(group["bytes_per_s"].number()), number_text(group["fairness"].number()), text_of(least),
               text_of(most)});
  }
  return titled("Shares", table.html());
}

// Of every rail; the ranks' facts are those of the first.
Html differences_of(const SavedMesh& mesh) {
  Table table({"Fact", "Device", "Is", "On most", "*Hosts"}, kMostRows);
  for (const Field& odd : mesh.document["differences"].items()) {
    const size_t hosts = odd["hosts"].items().size();
    table.add({odd["fact"].text(), odd["device"].text(), odd["value"].text(), odd["usual"].text(),
               hosts > kMostRows ? counted(hosts, "host") : odd["hosts"].text()});
  }
  return titled("Differences", table.html());
}

Html skipped_rails_of(const SavedMesh& mesh) {
  Table table({"Device", "Why", "*Set up on"}, kMostRows);
  for (const Field& rail : mesh.document["skipped_rails"].items()) {
    const size_t hosts = rail["hosts"].items().size();
    table.add({rail["device"].text(), rail["reason"].text(),
               hosts == 0 || hosts > kMostHostsNamed ? counted(hosts, "host") : rail["hosts"].text()});
  }
  return titled("Rails that were not tested", table.html());
}

// For each fact, the usual value, and who has another. Facts that most ranks have to themselves are left out.
Html machines_of(const SavedMesh& mesh) {
  std::map<std::string, std::map<std::string, std::vector<std::string>>> holders;
  const std::vector<Field> ranks =
      mesh.document["ranks"].is_list() ? mesh.document["ranks"].items() : std::vector<Field>();
  for (const Field& rank : ranks) {
    for (const Field& fact : rank.members()) {
      if (!fact || fact.key() == "rank" || fact.key() == "host" || fact.key() == "address") continue;
      const bool is_rate = fact.key() == "link_bits_per_s";
      holders[is_rate ? "link rate" : std::string(fact.key())]
             [is_rate ? format_bit_rate(fact.number().value_or(0) / 8) : fact.text()]
                 .push_back(rank["host"].text());
    }
  }
  Facts facts = {{"Command", command_line(mesh.document["command"])}};
  for (const auto& [name, by_value] : holders) {
    std::vector<std::pair<std::string, std::vector<std::string>>> values(by_value.begin(), by_value.end());
    std::ranges::stable_sort(values, std::greater(), [](const auto& each) { return each.second.size(); });
    if (values.size() > kMostValuesOfAFact && values.front().second.size() * 2 < ranks.size()) continue;
    Html lines;
    for (auto& [value, hosts] : std::span(values).first(std::min(values.size(), kMostValuesOfAFact))) {
      const std::string who = hosts.size() == ranks.size()     ? ""
                              : hosts.size() > kMostHostsNamed ? " on " + counted(hosts.size(), "rank")
                                                               : " on " + joined(hosts);
      lines += markup(R"({}<span class="note">{}</span><br>)", value, who);
    }
    if (values.size() > kMostValuesOfAFact) lines += fmt::format("and {} more", values.size() - kMostValuesOfAFact);
    facts.emplace_back(name, lines);
  }
  return list_of(facts);
}

// The first two quantities that were measured.
Html view_of(const SavedMesh& mesh, const Series& series) {
  std::vector<Html> cells;
  for (const Quantity& quantity : kQuantities) {
    if (cells.size() == 2 || !series.median(quantity)) continue;
    Html cell = map_of(mesh, series, quantity);
    cell += draw(plot_by_rank(mesh, series, quantity));
    cells.push_back(cell += worst_pairs(mesh, series, quantity));
  }
  return cells.empty() ? map_of(mesh, series, kQuantities.front()) : columns(cells);
}

}  // namespace

void add_mesh(Page& page, const Result& result) {
  const SavedMesh mesh(result.document);
  const std::vector<Series> series = series_of(mesh);
  page.add(verdict_of(result.name, mesh, series));

  std::vector<View> views;
  for (const Series& each : std::span(series).first(std::min(series.size(), kMostSeries)))
    views.push_back({page.new_id(), each.label, view_of(mesh, each)});
  Html section = picker(views, 0);
  if (series.size() > views.size())
    section +=
        note(fmt::format("Of {} devices and steps, the {} of the last steps are here.", series.size(), views.size()));
  section += groups_of(mesh);
  section += failed_pairs(mesh);
  section += skipped_rails_of(mesh);
  section += differences_of(mesh);
  page.add("Mesh", result.name, section += titled("Machines and command line", machines_of(mesh)));
}

}  // namespace rackgauge::html
