#include "mesh/fastest_rails.h"

namespace rackgauge::mesh {
namespace {

// The rates of the rail's ports, highest first. 0 for one that is down or virtual, or that reports none.
std::vector<uint64_t> falling_rates(const Rail& rail) {
  std::vector<uint64_t> rates;
  rates.reserve(rail.ports.size());
  for (const std::optional<Port>& port : rail.ports) rates.push_back(port && port->is_hardware ? port->bits_per_s : 0);
  std::ranges::sort(rates, std::greater());
  return rates;
}

// One host with a faster port, such as a storage node, must not set the standard.
uint64_t rate_on_most(const std::vector<uint64_t>& falling) { return falling[falling.size() / 2]; }

std::set<std::string> cards_of(const Rail& rail, std::span<const Node> nodes) {
  std::set<std::string> cards;
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    if (!rail.ports[rank]) continue;
    const auto card = nodes[rank].cards.find(rail.ports[rank]->label());
    if (card != nodes[rank].cards.end()) cards.insert(card->second);
  }
  return cards;
}

std::vector<Rank> ranks_that_are_up(const Rail& rail) {
  std::vector<Rank> ranks;
  for (size_t rank = 0; rank < rail.ports.size(); ++rank) {
    if (rail.ports[rank]) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

void pass_over_slower_rails(std::span<const Node> nodes, RailChoice& choice) {
  uint64_t fabric_rate = 0;
  for (const Rail& rail : choice.tested) fabric_rate = std::max(fabric_rate, rate_on_most(falling_rates(rail)));
  std::set<std::string> fabric_cards;
  for (const Rail& rail : choice.tested) {
    if (rate_on_most(falling_rates(rail)) == fabric_rate) fabric_cards.merge(cards_of(rail, nodes));
  }

  for (Rail& rail : std::exchange(choice.tested, {})) {
    const std::vector<uint64_t> rates = falling_rates(rail);
    const bool is_slower = rates.front() < fabric_rate && rate_on_most(rates) > 0;
    const bool has_same_cards = std::ranges::any_of(
        cards_of(rail, nodes), [&](const std::string& card) { return fabric_cards.contains(card); });
    if (is_slower && !has_same_cards) {
      choice.skipped.push_back({.name = rail.name,
                                .reason = SkippedRail::Reason::kSlower,
                                .ranks = ranks_that_are_up(rail),
                                .link_bits_per_s = rates.front()});
      continue;
    }
    if (is_slower) rail.bits_per_s_of_same_cards = fabric_rate;
    choice.tested.push_back(std::move(rail));
  }
}

}  // namespace rackgauge::mesh
