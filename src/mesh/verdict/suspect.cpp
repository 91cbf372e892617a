#include "mesh/verdict/suspect.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "result/bench/tail.h"

namespace rackgauge::mesh {
namespace {

constexpr double kMostOfTheTail = 50;

// The median over the cells, counting what was not measured as 0.
double median_of(std::span<const Cell* const> cells, auto figure_of) {
  std::vector<double> values;
  for (const Cell* cell : cells) values.push_back(std::fmax(figure_of(*cell), 0.0));
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double tail_of(const Cell& cell, Cause cause) { return cell.tail_percent[static_cast<size_t>(cause)]; }

uint64_t rate_of(const std::optional<Port>& port) { return port ? port->bits_per_s : 0; }

// One faster port among many may be a storage or login node's.
bool is_slower_than_others(uint64_t rate, const Rail& rail) {
  const size_t faster = std::ranges::count_if(rail.ports, [&](const auto& port) { return rate_of(port) > rate; });
  return rate > 0 && faster >= 2;
}

std::string direction_of(std::span<const Rank> ranks, std::span<const Cell* const> faulty) {
  const auto source_of = [](const Cell* cell) { return cell->is_read ? cell->path.to : cell->path.from; };
  const size_t outward = std::ranges::count(faulty, ranks.front(), source_of);
  if (outward > 0 && outward < faulty.size()) return "in both directions";
  if (ranks.size() == 1) return outward > 0 ? "when it sends" : "when it receives";
  return outward > 0 ? "from the first to the second" : "from the second to the first";
}

Defect defect_for(Symptom symptom, const Cell& cell) {
  switch (symptom) {
    case Symptom::kNoResult:
      return cell.was_cut_off() ? Defect::kUnreachable : Defect::kFailed;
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

Suspect Suspect::on_rail(const Fleet& fleet, std::vector<Rank> ranks, size_t rail, Defect defect) {
  Suspect suspect{.ranks = std::move(ranks), .defect = defect, .rail = static_cast<uint8_t>(rail)};
  for (const Rank rank : suspect.ranks) {
    if (std::string device = fleet.rails()[rail].label_of(rank); !device.empty())
      suspect.devices.push_back(std::move(device));
  }
  return suspect;
}

bool Suspect::is_to_be_replaced() const {
  constexpr std::array kOfTheNodeItself = {Defect::kUnreachable, Defect::kLoss, Defect::kMissedLimit,
                                           Defect::kLowBandwidth, Defect::kHighLatency};
  return is_node() && !partial && std::ranges::count(kOfTheNodeItself, defect) > 0;
}

Suspect Describer::describe(std::vector<Rank> ranks, std::vector<const Cell*> faulty, const std::string& extent) const {
  std::ranges::stable_sort(faulty, {}, [&](const Cell* cell) { return yardstick_.fault_of(*cell); });
  const Cell& typical = *faulty[faulty.size() / 2];
  Suspect suspect = Suspect::on_rail(fleet_, std::move(ranks), typical.path.rail,
                                     defect_for(yardstick_.fault_of(typical).symptom, typical));
  suspect.reason = fmt::format("{} {}, {}", symptom_of(typical), direction_of(suspect.ranks, faulty), extent);
  take_side(suspect, faulty, typical);
  return suspect;
}

std::string Describer::symptom_of(const Cell& cell) const {
  const Figures usual = yardstick_.usual_for(cell);
  const auto time = [](double nanoseconds) { return format_time(nanoseconds); };
  switch (yardstick_.fault_of(cell).symptom) {
    case Symptom::kNoResult:
      return fmt::format("{} ({})", name_of(kCellStatuses, cell.status), cells_.notes[cell.note]);
    case Symptom::kMissedLimit:
      return fmt::format("{} (it has {}{})", cells_.notes[cell.note], format_bandwidth(cell.bytes_per_s),
                         std::isnan(cell.p99) ? "" : fmt::format(", p50 {}, p99 {}", time(cell.p50), time(cell.p99)));
    case Symptom::kBandwidth:
      return fmt::format("{} against the fleet's {}", format_bandwidth(cell.bytes_per_s),
                         format_bandwidth(usual.bytes_per_s));
    case Symptom::kLatency:
      return fmt::format("p50 of {} against the fleet's {}", time(cell.p50), time(usual.p50));
    case Symptom::kTail:
      return fmt::format("p99 of {} against the fleet's {}", time(cell.p99), time(usual.p99));
    default:
      if (cell.lost_without_overload) return fmt::format("{:.2g}% of packets resent", 100 * cell.resent);
      return fmt::format("{:.2g}% of packets resent against the fleet's {:.2g}%", 100 * cell.resent,
                         100 * usual.resent);
  }
}

void Describer::take_side(Suspect& suspect, std::span<const Cell* const> faulty, const Cell& typical) const {
  const auto decide = [&](Side side, std::string evidence) {
    suspect.side = side;
    if (side == Side::kHost) suspect.defect = Defect::kBusyHost;
    suspect.evidence = std::move(evidence);
  };
  if (typical.status == CellStatus::kFailed) return decide(Side::kUnknown, "the pair's set-up or its transport failed");
  if (!typical.ok()) return decide(Side::kNetwork, "both ends still answer over MPI");
  std::vector<const Cell*> measured;
  std::ranges::copy_if(faulty, std::back_inserter(measured), &Cell::ok);

  const Rail& rail = fleet_.rails()[typical.path.rail];
  if (const uint64_t own = rate_of(rail.ports[suspect.ranks.front()]);
      suspect.is_node() && is_slower_than_others(own, rail)) {
    suspect.defect = Defect::kPortRate;
    return decide(Side::kNetwork, fmt::format("its link runs at {}", format_bit_rate(static_cast<double>(own) / 8)));
  }

  // A starved end also provokes retransmissions, so it comes first.
  for (const Rank rank : suspect.ranks) {
    const auto wait_of = [&](bool own) {
      return median_of(measured, [&](const Cell& cell) {
        return ((cell.path.from == rank) == own ? cell.sender : cell.receiver).cpu_wait;
      });
    };
    if (wait_of(true) > 2 * wait_of(false) + kStarved) {
      return decide(Side::kHost,
                    fmt::format("{} waited for a CPU {:.0f}% of the time", fleet_.name_of(rank), 100 * wait_of(true)));
    }
  }

  const auto at_both_ends = [&](float EndSigns::*sign) {
    if (fleet_.are_local(typical.path.from, typical.path.to)) return 0.0;
    return median_of(measured, [&](const Cell& cell) { return cell.sender.*sign + cell.receiver.*sign; });
  };
  const double resent = median_of(measured, [](const Cell& cell) { return cell.resent; });
  const bool mostly_resent = median_of(measured, [](const Cell& cell) { return cell.resent_many ? 1.0 : 0.0; }) > 0;
  if (mostly_resent && !fleet_.are_local(typical.path.from, typical.path.to) &&
      (typical.lost_without_overload || resent > 2 * std::fmax(yardstick_.usual_for(typical).resent, 0.0F))) {
    suspect.defect = Defect::kLoss;
    return decide(Side::kNetwork, fmt::format("{:.2g}% of the packets of a typical run were resent", 100 * resent));
  }

  // An unpaced load has a tail of a few stalls, which does not explain its bandwidth; and it always queues.
  const bool is_paced = !std::isnan(typical.target_ops_per_s);
  const bool tail_matters = typical.p99 > 2 * yardstick_.usual_for(typical).p99 &&
                            (is_paced || yardstick_.fault_of(typical).symptom != Symptom::kBandwidth);
  for (const Rank rank : suspect.ranks) {
    const double stalled = median_of(measured, [&](const Cell& cell) {
      return tail_of(cell, cell.path.from == rank ? Cause::kClient : Cause::kServer);
    });
    if (tail_matters && stalled > kMostOfTheTail)
      return decide(Side::kHost, fmt::format("{:.0f}% of the tail is stalls of {}", stalled, fleet_.name_of(rank)));
  }

  if (const double marks = at_both_ends(&EndSigns::congestion); marks >= kFewestSigns)
    return decide(Side::kNetwork, fmt::format("{:.0f} signs of congestion in a typical run", marks));
  if (const double drops = at_both_ends(&EndSigns::drops); drops >= kFewestSigns)
    return decide(Side::kNetwork, fmt::format("{:.0f} dropped packets in a typical run", drops));
  const auto mostly = [&](Flag flag) {
    return median_of(measured, [&](const Cell& cell) { return cell.has(flag) ? 1.0 : 0.0; }) > 0;
  };
  const bool has_one_sender =
      std::ranges::all_of(measured, [&](const Cell* cell) { return cell->path.from == typical.path.from; });
  if (mostly(Flag::kGeneratorBound) && has_one_sender)
    return decide(Side::kHost, fmt::format("{} was too busy to post on time", fleet_.name_of(typical.path.from)));
  const double on_link = median_of(measured, [](const Cell& cell) { return tail_of(cell, Cause::kLink); });
  if (tail_matters && on_link > kMostOfTheTail)
    return decide(Side::kNetwork, fmt::format("{:.0f}% of the tail is on the link", on_link));
  const double stalled = median_of(
      measured, [](const Cell& cell) { return tail_of(cell, Cause::kClient) + tail_of(cell, Cause::kServer); });
  const double waited = median_of(measured, [](const Cell& cell) { return cell.cpu_wait(); });
  if (mostly(Flag::kSaturated) && !mostly(Flag::kGeneratorBound) && stalled <= kMostOfTheTail && waited <= kStarved)
    return decide(Side::kNetwork, "operations queued for the link, while neither end lacked a CPU");
  decide(Side::kUnknown, "neither the tail nor the counters tell host from network");
}

}  // namespace rackgauge::mesh
