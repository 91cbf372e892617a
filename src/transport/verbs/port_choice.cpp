#include "transport/verbs/port_choice.h"

#include <arpa/inet.h>

#include <algorithm>
#include <tuple>

#include "base/units.h"
#include "transport/blob.h"
#include "transport/verbs/peer_info.h"

namespace rackgauge::verbs {
namespace {

// The kernel fills a GID table from its start, and most of its hundreds of entries are empty.
constexpr unsigned kGidsToRead = 32;
// These keep the offers of a host with many virtual functions within one blob.
constexpr size_t kMostOffers = 64;
constexpr size_t kMostSubnets = 8;
constexpr double kActivePortState = 4;

void read_addresses(const inventory::Entry& port, const std::optional<Address>& control, PortOffer& offer) {
  for (unsigned index = 0; index < kGidsToRead; ++index) {
    in6_addr gid{};
    if (inet_pton(AF_INET6, port.read(fmt::format("gids/{}", index)).c_str(), &gid) != 1) continue;
    const in6_addr ours = control ? control->as_ipv6() : in6_addr{};
    if (IN6_IS_ADDR_UNSPECIFIED(&gid)) continue;
    offer.carries_control |= IN6_ARE_ADDR_EQUAL(&gid, &ours);
    if (IN6_IS_ADDR_LINKLOCAL(&gid)) continue;
    std::ranges::fill(std::span(gid.s6_addr).last(IN6_IS_ADDR_V4MAPPED(&gid) ? 1 : 8), 0);
    const std::string subnet = format_gid(gid);
    if (offer.subnets.size() < kMostSubnets && std::ranges::count(offer.subnets, subnet) == 0)
      offer.subnets.push_back(subnet);
  }
}

void keep_best(std::vector<Candidate>& candidates, auto merit) {
  const auto best = merit(*std::ranges::max_element(candidates, {}, merit));
  std::erase_if(candidates, [&](const Candidate& candidate) { return merit(candidate) != best; });
}

// A RoCE port without an IP address has most likely not been set up, however fast it is.
bool is_addressed(const PortOffer& port) { return !port.ethernet || !port.subnets.empty(); }

// A pair must first be able to talk, and then be fast. The rest are signs that the two are cabled to one rail.
auto pair_merit(const PortOffer& a, const PortOffer& b) {
  return std::tuple(a.ethernet == b.ethernet, is_addressed(a) && is_addressed(b), std::min(a.bits_per_s, b.bits_per_s),
                    a.carries_control && b.carries_control,
                    std::ranges::find_first_of(a.subnets, b.subnets) != a.subnets.end(), a.is(b));
}

std::string describe_candidate(const Candidate& candidate) {
  if (candidate.obstacle) return "unusable";
  if (!candidate.is_active) return "not active";
  std::string text = format_bit_rate(static_cast<double>(candidate.offer.bits_per_s) / 8);
  if (!is_addressed(candidate.offer)) text += ", no IP address";
  if (candidate.gpu_distance) text += fmt::format(", {}", name_of(inventory::kPciDistances, *candidate.gpu_distance));
  return text;
}

}  // namespace

PortOffers PortOffers::parse(std::string_view blob) {
  if (blob.empty()) return {};
  auto offers = from_blob<PortOffers>(blob);
  if (offers.ports.size() > kMostOffers) throw Error("the other end offers too many ports");
  return offers;
}

std::string PortOffers::to_string() const { return to_json(*this); }

std::vector<Candidate> read_candidates(const inventory::Entry& adapter, const std::optional<Address>& control) {
  std::vector<Candidate> candidates;
  for (const inventory::Entry& port : inventory::Sysfs(SystemFiles()).rdma_ports(adapter)) {
    constexpr double kMostGigabits = 1e6;
    const double gigabits = inventory::leading_number(port.read("rate"));
    PortOffer offer{.device = adapter.name,
                    .number = parse_number<uint8_t>(port.name).value_or(0),
                    .ethernet = port.read("link_layer") == "Ethernet",
                    .bits_per_s = gigabits < kMostGigabits ? static_cast<uint64_t>(gigabits * 1e9) : 0};
    if (offer.ethernet) read_addresses(port, control, offer);
    candidates.push_back({std::move(offer), inventory::leading_number(port.read("state")) >= kActivePortState});
  }
  return candidates;
}

PortOffers shortlist(std::vector<Candidate> candidates, const PortWishes& wishes) {
  if (candidates.empty()) return {};
  keep_best(candidates, [](const Candidate& port) { return std::pair(port.is_active, !port.obstacle); });
  keep_best(candidates, [](const Candidate& port) {
    return port.gpu_distance ? -static_cast<int>(*port.gpu_distance) : INT32_MIN;
  });
  if (wishes.first) candidates.resize(1);
  keep_best(candidates, [&](const Candidate& port) { return port.offer.device == wishes.preferred_device; });
  PortOffers offers;
  for (Candidate& candidate : candidates) offers.ports.push_back(std::move(candidate.offer));
  std::ranges::stable_sort(offers.ports, std::greater(),
                           [](const PortOffer& port) { return std::pair(is_addressed(port), port.bits_per_s); });
  offers.ports.resize(std::min(offers.ports.size(), kMostOffers));
  return offers;
}

const PortOffer& choose_port(const PortOffers& ours, const PortOffers& theirs, bool we_initiate) {
  // A run in both directions connects twice, with the roles swapped. So ties go by the lists' contents if they differ.
  const std::string our_text = ours.to_string();
  const std::string their_text = theirs.to_string();
  const bool we_lead = our_text == their_text ? we_initiate : our_text < their_text;
  const PortOffer* leaders = nullptr;
  const PortOffer* followers = nullptr;
  for (const PortOffer& a : (we_lead ? ours : theirs).ports) {
    for (const PortOffer& b : (we_lead ? theirs : ours).ports) {
      if (leaders != nullptr && pair_merit(a, b) <= pair_merit(*leaders, *followers)) continue;
      leaders = &a;
      followers = &b;
    }
  }
  if (leaders == nullptr) throw std::logic_error("an end offers no port");
  return we_lead ? *leaders : *followers;
}

std::string describe_others(const std::vector<Candidate>& candidates, const PortOffer& chosen) {
  std::string text;
  for (const Candidate& other : candidates) {
    if (other.offer.is(chosen)) continue;
    text += fmt::format("{}{}:{} ({})", text.empty() ? "" : ", ", other.offer.device, other.offer.number,
                        describe_candidate(other));
  }
  return text;
}

}  // namespace rackgauge::verbs
