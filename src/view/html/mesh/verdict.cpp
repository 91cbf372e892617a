// A scan's card: its outcome, its fleet's figures, its suspects and what to do.
#include "base/host_list.h"
#include "view/html/mesh/shown_scan.h"

namespace rackgauge::html {
namespace {

Html suspect_hosts(const MeshResult& result, const mesh::Suspect& suspect) {
  if (suspect.groups.empty()) {
    const bool is_spelt_out = suspect.is_node() || suspect.is_link();
    return is_spelt_out && !suspect.hosts.empty() ? joined(suspect.hosts) : ranges_text(result, suspect.ranks);
  }
  Html groups;
  for (const std::vector<mesh::Rank>& group : suspect.groups)
    groups += markup(R"({}{})", groups.empty() ? Html() : markup(R"(<br><span class="note">against</span> )"),
                     ranges_text(result, group));
  return groups;
}

Html suspects_table(const MeshResult& result) {
  Table table({"Suspect", "*Hosts", "Ranks", "Devices", "Switches", "Side", "*Why"},
              result.suspects.size() + result.unstable.size());
  const auto add_row = [&](const Html& kind, const mesh::Suspect& suspect) {
    const bool has_side = suspect.side != mesh::Side::kUnknown || !suspect.evidence.empty();
    const bool has_few_ranks = suspect.is_node() || suspect.is_link();
    table.add({kind, suspect_hosts(result, suspect),
               has_few_ranks ? fmt::to_string(fmt::join(suspect.ranks, ", ")) : "", joined(suspect.devices),
               joined(suspect.switches), has_side ? name_of(mesh::kSides, suspect.side) : "",
               joined({suspect.reason, suspect.evidence}, "; ")});
  };
  for (const mesh::Suspect& suspect : result.suspects) {
    Html kind = tag(Tone::kBad, name_of(mesh::kSuspectKinds, suspect.kind));
    if (suspect.is_unconfirmed) kind += tag(Tone::kCaution, "not retested");
    add_row(kind, suspect);
  }
  for (const mesh::Suspect& suspect : result.unstable)
    add_row(tag(Tone::kCaution, fmt::format("unstable {}", name_of(mesh::kSuspectKinds, suspect.kind))), suspect);
  return table.html();
}

Html oversubscription_table(const MeshResult& result) {
  Table table({"Oversubscribed", ">Ratio", ">Alone", ">Together", "Switches", "*Hosts"});
  for (const mesh::Oversubscription& rail : result.oversubscription) {
    table.add({rail.device.empty() ? "the rail" : rail.device,
               std::isfinite(rail.ratio) ? fmt::format("{:.1f} to 1", rail.ratio) : "",
               mesh::figure_text(mesh::PathFigure::kBandwidth, rail.alone_bytes_per_s),
               mesh::figure_text(mesh::PathFigure::kBandwidth, rail.together_bytes_per_s), joined(rail.switches),
               ranges_text(result, rail.ranks)});
  }
  return table.html();
}

void add_fleet_figures(Facts& figures, const MeshResult& result, const mesh::Overview& overview) {
  const mesh::FleetFigures* fleet = overview.steps.empty() ? nullptr : result.fleet_figures(overview.steps.front());
  if (fleet == nullptr) return;
  const double share = mesh::line_rate_share(result, *fleet);
  figures.emplace_back("baseline bandwidth", mesh::figure_text(mesh::PathFigure::kBandwidth, fleet->usual.bytes_per_s));
  figures.emplace_back("of line rate", std::isfinite(share) ? percent_text(share) : "");
  figures.emplace_back("baseline p50", mesh::figure_text(mesh::PathFigure::kP50, fleet->usual.p50_ns));
  figures.emplace_back("baseline p99", mesh::figure_text(mesh::PathFigure::kP99, fleet->usual.p99_ns));
  if (overview.steps.size() > 1) figures.emplace_back("on", mesh::step_label(overview.steps.front()));
}

}  // namespace

Verdict scan_verdict(const NamedScan& scan) {
  const MeshResult& result = scan.result;
  const mesh::Overview overview = result.overview.value_or(mesh::Overview());
  const mesh::PlanSummary& plan = result.plan;
  Verdict verdict{.name = scan.name,
                  .about = joined({"mesh", counted(result.ranks.size(), "rank"),
                                   std::string(plan.pattern ? name_of(mesh::kPatterns, *plan.pattern) : ""),
                                   joined({plan.op, plan.transport}, " over "), date_text(result.start_unix_ns)}),
                  .headline = result.verdict,
                  .figures = {{"measurements", overview.measurements}, {"failed", overview.failed}}};
  // The one suspect's reason is in the table below. A verdict of several parts stays whole.
  const size_t reason = verdict.headline.find(": ");
  if (result.suspects.size() == 1 && reason != std::string::npos &&
      verdict.headline.substr(reason + 2) == mesh::reason_and_evidence(result.suspects.front()))
    verdict.headline.resize(reason);
  add_fleet_figures(verdict.figures, result, overview);
  verdict.details = suspects_table(result);
  verdict.details += oversubscription_table(result);
  if (!result.drain.empty())
    verdict.details += markup("<p>To drain: <code>{}</code></p>", host_ranges(result.drain, RangeStyle::kSlurm));
  if (overview.simulated) verdict.details += paragraph(kSimulatedWords);
  verdict.apply_judgement(result);
  verdict.apply_status(result.status, result.error);
  return verdict;
}

}  // namespace rackgauge::html
