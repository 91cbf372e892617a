#include "mesh/launch/job_hosts.h"

#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>
#include <map>

#include "base/address.h"
#include "base/host_info.h"
#include "base/host_list.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "mesh/launcher.h"
#include "mesh/node.h"

namespace rackgauge::mesh {
namespace {

// For all names together. Those that are left can still be reached by ssh.
constexpr Nanos kTimeForHostLookups = 10 * kSecond;

// None for a name that only ssh's settings know.
std::vector<uint32_t> ipv4_addresses_of(const std::string& name, Deadline deadline) try {
  if (const std::optional<uint32_t> address = parse_ipv4(name)) return {*address};
  if (deadline.expired()) return {};
  std::vector<uint32_t> addresses;
  for (const Address& address : Address::resolve(name, 0, deadline)) {
    if (address.is_ipv4()) addresses.push_back(ntohl(address.as_ipv6().s6_addr32[3]));
  }
  return addresses;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kInterrupted) throw;
  return {};
}

bool is_address_of_this_host(uint32_t address, std::span<const LocalAddress> locals) {
  return is_loopback_address(address) ||
         std::ranges::any_of(locals, [&](const LocalAddress& local) { return local.subnet.address == address; });
}

void check_count_of_ranks(size_t ranks) {
  if (ranks < 2) throw usage_error(ranks == 0 ? "no host is named" : "only one host is named", kHowToLaunch);
  if (ranks > kMaxRanks)
    throw usage_error(fmt::format("{} ranks are over the limit of {}", ranks, kMaxRanks), "scan the hosts in parts");
}

}  // namespace

std::vector<JobHost> find_job_hosts(std::span<const std::string> names, Repeats repeats) {
  const std::string own_name = to_lower(HostInfo::read({}).name);
  const std::vector<LocalAddress> locals = local_addresses();
  const Deadline deadline = Deadline::after(kTimeForHostLookups);
  std::vector<JobHost> hosts = {{.ranks = 0, .is_this_host = true}};
  std::map<std::string, size_t> places = {{"localhost", 0}, {own_name, 0}, {std::string(short_host_name(own_name)), 0}};
  for (const std::string& name : names) {
    // A journal's names have passed no parser yet, and they go to ssh and into a host file.
    if (expand_host_list(name) != std::vector{name})
      throw usage_error(fmt::format("'{:.80}' is not the name of a host", terminal_text(name)), "use --hosts");
    const auto [place, is_new] = places.try_emplace(to_lower(name), 0);
    if (is_new) {
      std::vector<uint32_t> addresses = ipv4_addresses_of(name, deadline);
      if (std::ranges::none_of(addresses, [&](uint32_t one) { return is_address_of_this_host(one, locals); })) {
        place->second = hosts.size();
        hosts.push_back({.ranks = 0, .addresses = std::move(addresses)});
      }
    }
    JobHost& host = hosts[place->second];
    if (host.ranks++ == 0) host.name = name;
  }
  std::erase_if(hosts, [](const JobHost& host) { return host.ranks == 0; });
  const bool has_one_rank_each = repeats == Repeats::kOnlyOfOneHost && hosts.size() > 1;
  for (JobHost& host : hosts) host.ranks = has_one_rank_each ? 1 : host.ranks;
  check_count_of_ranks(has_one_rank_each ? hosts.size() : names.size());
  return hosts;
}

ControlNetwork choose_control_network(const LaunchPlan& plan) {
  const std::string& named = plan.control_network;
  if (named.empty() && plan.hosts.back().is_this_host) return {"127.0.0.1", local_address_on("127.0.0.1")};

  std::map<uint32_t, std::vector<uint32_t>> reached;  // The hosts, by the address from which this one reaches them.
  for (const JobHost& host : plan.hosts) {
    if (host.addresses.empty()) continue;
    if (const std::optional<uint32_t> source = source_address_for(host.addresses.front()))
      reached[*source].push_back(host.addresses.front());
  }
  std::optional<LocalAddress> own = local_address_on(named);
  std::string for_ranks = named;
  if (const std::optional<Subnet> subnet = Subnet::parse(named); own && subnet) {
    own->subnet.bits = subnet->bits;
    return {for_ranks, own};
  }
  // Another host may have another name for the interface, or on a routed network another subnet.
  if (own) for_ranks = own->subnet.to_string() + ',' + named;
  if (!own && !reached.empty()) {
    const auto most = std::ranges::max_element(reached, {}, [](const auto& entry) { return entry.second.size(); });
    own = local_address_on(ipv4_text(most->first));
    if (named.empty()) for_ranks = ipv4_text(most->first);
  }
  if (own) {
    for (const uint32_t address : reached[own->subnet.address]) own->subnet.widen_to(address);
  }
  return {for_ranks, own};
}

}  // namespace rackgauge::mesh
