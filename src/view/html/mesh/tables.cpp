// The tables below a scan's charts.
#include "base/host_list.h"
#include "view/html/mesh/shown_scan.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostMeshRows = 200;
constexpr size_t kMostValuesOfAFact = 6;
constexpr size_t kMostHostsNamed = 4;

// None if it was not measured, or is beyond what sums and ratios can hold.
std::optional<double> if_measured(double figure) {
  return std::abs(figure) < 1e30 ? std::optional(figure) : std::nullopt;
}

std::string if_counted(uint64_t number) { return number == 0 ? "" : std::to_string(number); }

std::string rank_name(const MeshResult& result, size_t rank) {
  return host_and_rank(rank < result.ranks.size() ? result.ranks[rank].host : "", rank);
}

Html rails_table(const MeshResult& result) {
  Table table({"Rail", ">Threads", "Line rate", "GPU memory"}, kMostMeshRows);
  for (const mesh::TestedRail& rail : result.rails) {
    const std::string rate = mesh::line_rate_text(rail);
    const std::string memory = mesh::gpu_memory_text(rail);
    if (rail.threads > 0 || !rate.empty() || !memory.empty())
      table.add({rail.device, if_counted(rail.threads), rate, memory});
  }
  return titled("Rails", table.html());
}

Html fleet_table(const MeshResult& result) {
  using mesh::figure_text;
  using enum mesh::PathFigure;
  Table table({"Rail and step", ">Bandwidth", ">Of line rate", ">Worst", ">p50", ">Worst", ">p99", ">Worst"},
              kMostMeshRows);
  for (const mesh::FleetFigures& row : result.fleet) {
    const std::string label = mesh::step_label({row.device, row.step, false, row.size_bytes, row.target_ops_per_s});
    table.add({joined({label, row.local ? "within one host" : ""}), figure_text(kBandwidth, row.usual.bytes_per_s),
               percent_text(if_measured(mesh::line_rate_share(result, row))),
               figure_text(kBandwidth, row.worst.bytes_per_s), figure_text(kP50, row.usual.p50_ns),
               figure_text(kP50, row.worst.p50_ns), figure_text(kP99, row.usual.p99_ns),
               figure_text(kP99, row.worst.p99_ns)});
  }
  return titled("The rack's baseline", table.html());
}

Html failed_pairs_table(const MeshResult& result) {
  if (result.overview && result.overview->failed == 0) return {};
  Table table({"From", "To", "Device", "Status", "*Why"}, kMostMeshRows);
  result.pairs.for_each([&](const mesh::PathRow& row) {
    if (row.ok()) return;
    table.add({rank_name(result, row.from), rank_name(result, row.to), row.device,
               name_of(mesh::kPathStatuses, row.status), row.reason});
  });
  return titled("Failed pairs", table.html());
}

// Hosts with the same finding share a row, and errors come first.
Html node_checks_table(const MeshResult& result) {
  std::map<std::tuple<Severity, std::string_view, std::string_view, std::string_view>, std::vector<mesh::Rank>> holders;
  size_t checked = 0;
  size_t passed = 0;
  for (size_t rank = 0; rank < result.ranks.size(); ++rank) {
    const std::optional<Judgement>& check = result.ranks[rank].check;
    if (!check) continue;
    ++checked;
    passed += check->outcome == Outcome::kPass ? 1 : 0;
    for (const Finding& finding : check->findings)
      holders[{finding.severity, finding.code, finding.message, finding.remedy}].push_back(rank);
  }
  if (checked == 0) return {};
  Table table({"Finding", "*Hosts", "*What", "*Remedy"}, kMostMeshRows);
  for (const auto& [finding, ranks] : holders) {
    const auto& [severity, code, message, remedy] = finding;
    const Tone tone = std::array{Tone::kBad, Tone::kCaution, Tone::kPlain}.at(static_cast<size_t>(severity));
    table.add({tag(tone, code), ranges_text(result, ranks), message, remedy});
  }
  Html all =
      paragraph(fmt::format("{} of {} ranks ran the node check, and {} passed.", checked, result.ranks.size(), passed));
  all += table.html();
  return titled("Node checks", all);
}

Html shares_table(const MeshResult& result) {
  Table table({">Round", ">Step", "Device", ">Senders", ">Together", ">Fairness", "Least", "Most"}, kMostMeshRows);
  const auto text = [&](const mesh::SenderShare& sender) {
    return fmt::format("{} for {}", percent_text(if_measured(sender.share)), rank_name(result, sender.from));
  };
  result.groups.for_each([&](const mesh::SenderGroup& group) {
    if (group.senders.empty()) return;
    const auto [least, most] = group.extremes();
    table.add({if_counted(group.round), if_counted(group.step), group.device, group.senders.size(),
               mesh::figure_text(mesh::PathFigure::kBandwidth, group.bytes_per_s),
               number_text(if_measured(group.fairness)), text(least), text(most)});
  });
  return titled("Shares", table.html());
}

// This table covers every rail, whereas machine_facts() has only the first rail's ports.
Html differences_table(const MeshResult& result) {
  Table table({"Fact", "Device", "Is", "On most", "*Hosts"}, kMostMeshRows);
  for (const mesh::Difference& odd : result.differences) {
    table.add({odd.fact, odd.device, odd.value, odd.usual,
               odd.hosts.empty() ? ranges_text(result, odd.ranks) : host_ranges(odd.hosts, RangeStyle::kShortest)});
  }
  return titled("Differences", table.html());
}

Html skipped_rails_table(const MeshResult& result) {
  Table table({"Device", "Why", "*Set up on"}, kMostMeshRows);
  for (const mesh::SkippedRail& rail : result.skipped_rails) {
    const size_t hosts = rail.hosts.size();
    table.add({rail.name, rail.reason ? name_of(mesh::kSkipReasons, *rail.reason) : "",
               hosts == 0 || hosts > kMostHostsNamed ? counted(hosts, "host") : joined(rail.hosts)});
  }
  return titled("Rails that were not tested", table.html());
}

// For each fact, the usual value, and who has another. Facts that most ranks have to themselves are left out.
Html machine_facts(const MeshResult& result) {
  std::map<std::string, std::map<std::string, std::vector<std::string>>> holders;
  for (const mesh::RankFacts& rank : result.ranks) {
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
  const size_t ranks = result.ranks.size();
  Facts facts = {{"Command", command_line(result.command)}};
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

}  // namespace

std::string host_and_rank(std::string_view host, size_t rank) {
  return host.empty() ? fmt::format("rank {}", rank) : fmt::format("{} (rank {})", host, rank);
}

std::string ranges_text(const MeshResult& result, std::span<const mesh::Rank> ranks) {
  std::vector<std::string> hosts;
  hosts.reserve(ranks.size());
  for (const mesh::Rank rank : ranks) {
    const bool is_named = rank < result.ranks.size() && !result.ranks[rank].host.empty();
    hosts.push_back(is_named ? result.ranks[rank].host : fmt::format("rank {}", rank));
  }
  return host_ranges(hosts, RangeStyle::kShortest);
}

Html scan_tables(const MeshResult& result) {
  Html tables;
  for (const auto table : {fleet_table, rails_table, shares_table, failed_pairs_table, node_checks_table,
                           differences_table, skipped_rails_table})
    tables += table(result);
  tables += titled("Machines and command line", machine_facts(result));
  return tables;
}

}  // namespace rackgauge::html
