#include <tuple>

#include "mesh/verdict/verdicts.h"
#include "stats/median.h"

namespace rackgauge::mesh {
namespace {

constexpr double kMostOfTheTail = 50;

// The median over the results, counting what was not measured as 0.
double median_figure(std::span<const PathResult* const> results, auto figure_of) {
  std::vector<double> values;
  for (const PathResult* result : results) values.push_back(std::fmax(figure_of(*result), 0.0));
  return lower_median(std::move(values));
}

double tail_share(const PathResult& result, Cause cause) { return result.tail_percent[static_cast<size_t>(cause)]; }

uint64_t port_rate(const std::optional<Port>& port) { return port ? port->bits_per_s : 0; }

// One faster port among many may be a storage or login node's.
bool is_slower_than_others(uint64_t rate, const Rail& rail) {
  const size_t faster = std::ranges::count_if(rail.ports, [&](const auto& port) { return port_rate(port) > rate; });
  return rate > 0 && faster >= 2;
}

Defect defect_for(Symptom symptom, const PathResult& result) {
  switch (symptom) {
    case Symptom::kNoResult:
      return result.was_cut_off() ? Defect::kUnreachable : Defect::kFailed;
    case Symptom::kMissedLimit:
      return Defect::kMissedLimit;
    case Symptom::kLatency:
    case Symptom::kTail:
      return Defect::kHighLatency;
    case Symptom::kLoss:
      return Defect::kLoss;
    default:
      return Defect::kLowBandwidth;
  }
}

}  // namespace

std::vector<std::string> devices_of_rail(const Fleet& fleet, size_t rail) {
  const std::string& name = fleet.rails()[rail].name;
  return name.empty() ? std::vector<std::string>() : std::vector{name};
}

Suspect suspect_on_rail(const Fleet& fleet, std::vector<Rank> ranks, size_t rail, Defect defect) {
  Suspect suspect{.kind = ranks.size() == 1 ? SuspectKind::kNode : SuspectKind::kLink,
                  .ranks = std::move(ranks),
                  .defect = defect,
                  .rail = static_cast<uint8_t>(rail)};
  for (const Rank rank : suspect.ranks) {
    if (std::string device = fleet.rails()[rail].port_label(rank); !device.empty())
      suspect.devices.push_back(std::move(device));
  }
  return suspect;
}

Suspect Diagnosis::describe(SuspectKind kind, std::vector<Rank> ranks, std::vector<const PathResult*> faulty,
                            const std::string& extent) const {
  std::ranges::stable_sort(faulty, {}, [&](const PathResult* result) { return detector_.classify(*result); });
  const PathResult& typical = *faulty[faulty.size() / 2];
  const Symptom symptom = detector_.classify(typical).symptom;
  Suspect suspect = suspect_on_rail(fleet_, std::move(ranks), typical.path.rail, defect_for(symptom, typical));
  suspect.kind = kind;
  if (!suspect.is_node() && !suspect.is_link()) suspect.devices = devices_of_rail(fleet_, suspect.rail);
  suspect.step = typical.step + 1U;
  suspect.symptom = symptom;
  suspect.factor = detector_.classify(typical).factor;
  // Large packets that vanish show as a timeout, as loss or as a low rate, depending on how the stack segments data.
  const PathResult& narrowest = **std::ranges::min_element(
      faulty, {}, [](const PathResult* result) { return std::pair(result->path_mtu == 0, result->path_mtu); });
  if (narrowest.path_mtu == 0) {
    suspect.reason = fmt::format("{} {}, {}", symptom_words(typical), direction_words(suspect, faulty), extent);
    choose_side(suspect, faulty, typical);
    return suspect;
  }
  suspect.defect = Defect::kMtu;
  suspect.reason =
      fmt::format("an MTU black hole: packets of up to {} bytes pass and larger ones are silently dropped, {}",
                  narrowest.path_mtu, extent);
  suspect.side = Side::kNetwork;
  const auto mtu_at = [&](Rank rank) { return fleet_.rails()[suspect.rail].ports[rank].value_or(Port()).mtu; };
  if (const uint64_t own = std::min(mtu_at(narrowest.path.from), mtu_at(narrowest.path.to)); own > 0)
    suspect.evidence = fmt::format("the hosts' own MTU is {}", own);
  return suspect;
}

std::string Diagnosis::direction_words(const Suspect& suspect, std::span<const PathResult* const> faulty) const {
  const std::span<const Rank> near = std::span(suspect.ranks).first(suspect.is_link() ? 1 : suspect.ranks.size());
  const size_t outward = std::ranges::count_if(faulty, [&](const PathResult* result) {
    return std::ranges::binary_search(near, result->is_read ? result->path.to : result->path.from);
  });
  if (suspect.kind == SuspectKind::kRail) return "on its paths";
  if (outward > 0 && outward < faulty.size()) return "in both directions";
  if (suspect.is_node()) return outward > 0 ? "when it sends" : "when it receives";
  const RankNames& names = fleet_.names();
  if (!suspect.is_link()) return fmt::format("{} {}", outward > 0 ? "from" : "to", names.list(near));
  return fmt::format("on {} -> {}", names[suspect.ranks[outward > 0 ? 0 : 1]],
                     names[suspect.ranks[outward > 0 ? 1 : 0]]);
}

std::string Diagnosis::symptom_words(const PathResult& result) const {
  const Figures usual = detector_.usual_for(result);
  const auto time = percentile_text;
  const auto against_fleet = [&](const char* name, float own, float fleet) {
    return fmt::format("{} {}{} against a baseline of {}", name, own < kLostTime ? "of " : "", time(own), time(fleet));
  };
  switch (detector_.classify(result).symptom) {
    case Symptom::kNoResult:
      return fmt::format("{} ({})", name_of(kPathStatuses, result.status), results_.notes[result.note]);
    case Symptom::kMissedLimit:
      return fmt::format(
          "{} (it has {}{})", results_.notes[result.note], format_bit_rate(result.bytes_per_s),
          std::isnan(result.p99) ? "" : fmt::format(", p50 {}, p99 {}", time(result.p50), time(result.p99)));
    case Symptom::kBandwidth:
      return fmt::format("{} against a baseline of {}",
                         fleet_.rails()[result.path.rail].bandwidth_words(result.bytes_per_s),
                         format_bit_rate(usual.bytes_per_s));
    case Symptom::kLatency:
      return against_fleet("p50", result.p50, usual.p50);
    case Symptom::kTail:
      return against_fleet("p99", result.p99, usual.p99);
    default:
      if (result.lost_without_overload) return fmt::format("{:.2g}% of packets lost or resent", 100 * result.resent);
      return fmt::format("{:.2g}% of packets lost or resent against a baseline of {:.2g}%", 100 * result.resent,
                         100 * usual.resent);
  }
}

void Diagnosis::choose_side(Suspect& suspect, std::span<const PathResult* const> faulty,
                            const PathResult& typical) const {
  const auto decide = [&](Side side, std::string evidence) {
    suspect.side = side;
    if (side == Side::kHost) suspect.defect = Defect::kBusyHost;
    suspect.evidence = std::move(evidence);
  };
  if (typical.status == PathStatus::kFailed) return decide(Side::kUnknown, "the pair's set-up or its transport failed");
  if (!typical.ok()) return decide(Side::kNetwork, "both ends still answer over MPI");
  std::vector<const PathResult*> measured;
  std::ranges::copy_if(faulty, std::back_inserter(measured), &PathResult::ok);

  const auto blame_host = [&](Rank rank, std::string evidence) {
    CulpritTally tally(results_.culprits);
    for (const PathResult* result : measured) tally.add(result->path, result->culprits, rank);
    if (const std::optional<RankCulprit> usual = tally.usual()) {
      suspect.culprit = usual->culprit;
      evidence += ": " + describe_culprit(usual->culprit, fleet_.names()[rank]);
    }
    decide(Side::kHost, std::move(evidence));
  };

  const Rail& rail = fleet_.rails()[typical.path.rail];
  if (const uint64_t own = port_rate(rail.ports[suspect.ranks.front()]);
      suspect.is_node() && is_slower_than_others(own, rail)) {
    suspect.defect = Defect::kPortRate;
    return decide(Side::kNetwork, fmt::format("its link runs at {}", format_bit_rate(static_cast<double>(own) / 8)));
  }

  // An end that is starved of CPU also provokes retransmissions, so starvation is checked before loss. Hosts that are
  // healthy with each other are not the cause of a cut.
  const bool has_ends = suspect.is_node() || suspect.is_link();
  const std::span<const Rank> ends = has_ends ? suspect.ranks : std::span<const Rank>();
  for (const Rank rank : ends) {
    const auto wait_of = [&](bool own) {
      return median_figure(measured, [&](const PathResult& result) {
        return ((result.path.from == rank) == own ? result.sender : result.receiver).cpu_wait;
      });
    };
    if (wait_of(true) > 2 * wait_of(false) + kStarved) {
      return blame_host(
          rank, fmt::format("{} waited for a CPU {:.0f}% of the time", fleet_.names()[rank], 100 * wait_of(true)));
    }
  }

  const auto at_both_ends = [&](float EndpointCounters::*sign) {
    if (fleet_.are_local(typical.path.from, typical.path.to)) return 0.0;
    return median_figure(measured,
                         [&](const PathResult& result) { return result.sender.*sign + result.receiver.*sign; });
  };
  const double resent = median_figure(measured, [](const PathResult& result) { return result.resent; });
  const bool mostly_resent =
      median_figure(measured, [](const PathResult& result) { return result.resent_many ? 1.0 : 0.0; }) > 0;
  if (mostly_resent && !fleet_.are_local(typical.path.from, typical.path.to) &&
      (typical.lost_without_overload || resent > 2 * std::fmax(detector_.usual_for(typical).resent, 0.0F))) {
    suspect.defect = Defect::kLoss;
    return decide(Side::kNetwork,
                  fmt::format("{:.2g}% of the packets of a typical run were lost or resent", 100 * resent));
  }

  // An unpaced load has a tail of a few stalls, which does not explain its bandwidth; and it always queues.
  const bool is_paced = !std::isnan(typical.target_ops_per_s);
  const bool tail_matters = typical.p99 > 2 * detector_.usual_for(typical).p99 &&
                            (is_paced || detector_.classify(typical).symptom != Symptom::kBandwidth);
  for (const Rank rank : ends) {
    const double stalled = median_figure(measured, [&](const PathResult& result) {
      return tail_share(result, result.path.from == rank ? Cause::kClient : Cause::kServer);
    });
    if (tail_matters && stalled > kMostOfTheTail)
      return blame_host(rank, fmt::format("{:.0f}% of the tail is stalls of {}", stalled, fleet_.names()[rank]));
  }

  if (const double marks = at_both_ends(&EndpointCounters::congestion); marks >= kFewestEvents)
    return decide(Side::kNetwork, fmt::format("{:.0f} signs of congestion in a typical run", marks));
  if (const double drops = at_both_ends(&EndpointCounters::drops); drops >= kFewestEvents)
    return decide(Side::kNetwork, fmt::format("{:.0f} dropped packets in a typical run", drops));
  const auto mostly = [&](Flag flag) {
    return median_figure(measured, [&](const PathResult& result) { return result.has(flag) ? 1.0 : 0.0; }) > 0;
  };
  const bool has_one_sender =
      std::ranges::all_of(measured, [&](const PathResult* result) { return result->path.from == typical.path.from; });
  if (mostly(Flag::kGeneratorBound) && has_one_sender && has_ends)
    return decide(Side::kHost, fmt::format("{} was too busy to post on time", fleet_.names()[typical.path.from]));
  const double on_link =
      median_figure(measured, [](const PathResult& result) { return tail_share(result, Cause::kLink); });
  if (tail_matters && on_link > kMostOfTheTail)
    return decide(Side::kNetwork, fmt::format("{:.0f}% of the tail is on the link", on_link));
  const double stalled = median_figure(measured, [](const PathResult& result) {
    return tail_share(result, Cause::kClient) + tail_share(result, Cause::kServer);
  });
  const double waited = median_figure(measured, [](const PathResult& result) { return result.cpu_wait(); });
  if (mostly(Flag::kSaturated) && !mostly(Flag::kGeneratorBound) && stalled <= kMostOfTheTail && waited <= kStarved)
    return decide(Side::kNetwork, "operations queued for the link, while neither end lacked a CPU");
  decide(Side::kUnknown, "neither the tail nor the counters show whether the host or the network is the cause");
}

std::vector<Suspect> merged(std::vector<Suspect> list, bool by_defect) {
  const auto key_of = [&](const Suspect& entry) {
    return std::tuple(entry.kind, entry.ranks, by_defect ? entry.defect : Defect());
  };
  std::ranges::stable_sort(list, {}, key_of);
  std::vector<Suspect> once;
  for (Suspect& entry : list) {
    if (once.empty() || !entry.is_node() || key_of(once.back()) != key_of(entry)) {
      once.push_back(std::move(entry));
      continue;
    }
    Suspect& first = once.back();
    for (std::string& device : entry.devices) {
      if (std::ranges::count(first.devices, device) == 0) first.devices.push_back(std::move(device));
    }
    first.partial &= entry.partial;
    first.is_unconfirmed &= entry.is_unconfirmed;
    first.bad_partners.merge(entry.bad_partners);
  }
  return once;
}

void Verdicts::merge_rails() {
  suspects = merged(by_rail, false);
  unstable = merged(std::move(unstable), false);
}

}  // namespace rackgauge::mesh
