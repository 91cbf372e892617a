
#include <tuple>

#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {
namespace {

constexpr double kMostOfTheTail = 50;

// The median over the results, counting what was not measured as 0.
double median_figure(std::span<const PathResult* const> results, auto figure_of) {
  std::vector<double> values;
  for (const PathResult* result : results) values.push_back(std::fmax(figure_of(*result), 0.0));
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double tail_share(const PathResult& result, Cause cause) { return result.tail_percent[static_cast<size_t>(cause)]; }

uint64_t port_rate(const std::optional<Port>& port) { return port ? port->bits_per_s : 0; }

// One faster port among many may be a storage or login node's.
bool is_slower_than_others(uint64_t rate, const Rail& rail) {
  const size_t faster = std::ranges::count_if(rail.ports, [&](const auto& port) { return port_rate(port) > rate; });
  return rate > 0 && faster >= 2;
}

std::string direction_words(std::span<const Rank> ranks, std::span<const PathResult* const> faulty) {
  const auto source_of = [](const PathResult* result) { return result->is_read ? result->path.to : result->path.from; };
  const size_t outward = std::ranges::count(faulty, ranks.front(), source_of);
  if (outward > 0 && outward < faulty.size()) return "in both directions";
  if (ranks.size() == 1) return outward > 0 ? "when it sends" : "when it receives";
  return outward > 0 ? "from the first to the second" : "from the second to the first";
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

Suspect Diagnosis::describe(std::vector<Rank> ranks, std::vector<const PathResult*> faulty,
                            const std::string& extent) const {
  std::ranges::stable_sort(faulty, {}, [&](const PathResult* result) { return detector_.classify(*result); });
  const PathResult& typical = *faulty[faulty.size() / 2];
  Suspect suspect = suspect_on_rail(fleet_, std::move(ranks), typical.path.rail,
                                    defect_for(detector_.classify(typical).symptom, typical));
  suspect.reason = fmt::format("{} {}, {}", symptom_words(typical), direction_words(suspect.ranks, faulty), extent);
  choose_side(suspect, faulty, typical);
  return suspect;
}

std::string Diagnosis::symptom_words(const PathResult& result) const {
  const Figures usual = detector_.usual_for(result);
  const auto time = percentile_text;
  const auto against_fleet = [&](const char* name, float own, float fleet) {
    return fmt::format("{} {}{} against the fleet's {}", name, own < kLostTime ? "of " : "", time(own), time(fleet));
  };
  switch (detector_.classify(result).symptom) {
    case Symptom::kNoResult:
      return fmt::format("{} ({})", name_of(kPathStatuses, result.status), results_.notes[result.note]);
    case Symptom::kMissedLimit:
      return fmt::format(
          "{} (it has {}{})", results_.notes[result.note], format_bandwidth(result.bytes_per_s),
          std::isnan(result.p99) ? "" : fmt::format(", p50 {}, p99 {}", time(result.p50), time(result.p99)));
    case Symptom::kBandwidth:
      return fmt::format("{} against the fleet's {}", format_bandwidth(result.bytes_per_s),
                         format_bandwidth(usual.bytes_per_s));
    case Symptom::kLatency:
      return against_fleet("p50", result.p50, usual.p50);
    case Symptom::kTail:
      return against_fleet("p99", result.p99, usual.p99);
    default:
      if (result.lost_without_overload) return fmt::format("{:.2g}% of packets lost or resent", 100 * result.resent);
      return fmt::format("{:.2g}% of packets lost or resent against the fleet's {:.2g}%", 100 * result.resent,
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

  const Rail& rail = fleet_.rails()[typical.path.rail];
  if (const uint64_t own = port_rate(rail.ports[suspect.ranks.front()]);
      suspect.is_node() && is_slower_than_others(own, rail)) {
    suspect.defect = Defect::kPortRate;
    return decide(Side::kNetwork, fmt::format("its link runs at {}", format_bit_rate(static_cast<double>(own) / 8)));
  }

  // An end that is starved of CPU also provokes retransmissions, so starvation is checked before loss.
  for (const Rank rank : suspect.ranks) {
    const auto wait_of = [&](bool own) {
      return median_figure(measured, [&](const PathResult& result) {
        return ((result.path.from == rank) == own ? result.sender : result.receiver).cpu_wait;
      });
    };
    if (wait_of(true) > 2 * wait_of(false) + kStarved) {
      return decide(Side::kHost,
                    fmt::format("{} waited for a CPU {:.0f}% of the time", fleet_.names()[rank], 100 * wait_of(true)));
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
  for (const Rank rank : suspect.ranks) {
    const double stalled = median_figure(measured, [&](const PathResult& result) {
      return tail_share(result, result.path.from == rank ? Cause::kClient : Cause::kServer);
    });
    if (tail_matters && stalled > kMostOfTheTail)
      return decide(Side::kHost, fmt::format("{:.0f}% of the tail is stalls of {}", stalled, fleet_.names()[rank]));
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
  if (mostly(Flag::kGeneratorBound) && has_one_sender)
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
  decide(Side::kUnknown, "neither the tail nor the counters tell host from network");
}

std::vector<Suspect> merged(std::vector<Suspect> list, bool by_defect) {
  const auto key_of = [&](const Suspect& entry) {
    return std::tuple(entry.ranks.size(), entry.ranks, by_defect ? entry.defect : Defect());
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
    first.bad_partners.merge(entry.bad_partners);
  }
  return once;
}

void Verdicts::merge_rails() {
  suspects = merged(by_rail, false);
  unstable = merged(std::move(unstable), false);
}

}  // namespace rackgauge::mesh
