#include "compat/adapter_fit.h"

#include <arpa/inet.h>

#include "bench/complete_plan.h"

namespace rackgauge::compat {
namespace {

std::optional<uint64_t> largest_message(const Plan& plan, const LinkSpec& spec) try {
  return plan.workload.transport->probe(spec);
} catch (const Error&) {
  return std::nullopt;
}

void fit_mtu(const SystemFiles& files, DropInPlan& plan) {
  TransportOptions& tuning = plan.bench.workload.tuning;
  const std::optional<uint64_t> asked = tuning.number("mtu");
  if (!asked) return;
  // The largest datagram is as long as the MTU: the one asked for if the port has that, and else the port's own.
  LinkSpec datagrams = plan.bench.link_spec(files);
  datagrams.options.set("link-mode", "ud");
  if (largest_message(plan.bench, datagrams)) return;
  datagrams.options =
      keep_options(datagrams.options, [](const TransportOption& option) { return option.name != "mtu"; });
  const std::optional<uint64_t> active = largest_message(plan.bench, datagrams);
  if (!active || *active >= *asked) return;
  tuning.set("mtu", std::to_string(*active));
  plan.notices.push_back(lowered_notice(flag("--mtu"), *active, "the active MTU of the port"));
}

void fit_sizes(const SystemFiles& files, DropInPlan& plan) {
  Plan& bench = plan.bench;
  const bool is_datagram = bench.workload.tuning.text("link-mode") == "ud";
  if (!plan.sizes_are_defaults && !is_datagram) return;
  const std::optional<uint64_t> largest = largest_message(bench, bench.link_spec(files));
  if (!largest || *largest >= bench.workload.max_size) return;
  std::erase_if(bench.sizes, [&](uint64_t size) { return size > *largest; });
  if (bench.sizes.empty()) bench.sizes = {*largest};
  complete(bench);
  if (!plan.sizes_are_defaults)
    plan.notices.push_back(lowered_notice(flag("--size"), *largest, "since a datagram ends at the MTU"));
}

void choose_ipv6_gid(const SystemFiles& files, DropInPlan& plan) {
  Plan& bench = plan.bench;
  TransportOptions& tuning = bench.workload.tuning;
  const inventory::Sysfs sysfs(files);
  for (const inventory::Port& port : bench.workload.transport->devices(files)) {
    const bool is_named = (bench.device.empty() || bench.device == port.device) &&
                          tuning.number("ib-port").value_or(port.number) == port.number;
    if (!is_named || !port.is_up()) continue;
    const std::string number = std::to_string(port.number);
    const std::optional<unsigned> index =
        best_ipv6_gid(sysfs, {number, fmt::format("{}ports/{}/", sysfs.rdma_adapter(port.device).folder, number)});
    if (!index) break;
    // An index means something on one port only.
    bench.device = port.device;
    tuning.set("ib-port", number);
    tuning.set("gid-index", std::to_string(*index));
    return;
  }
  plan.notices.push_back(unapplied_notice("--ipv6", "the port has no RoCE GID with an IPv6 address"));
}

}  // namespace

std::optional<unsigned> best_ipv6_gid(const inventory::Sysfs& sysfs, const inventory::Entry& port) {
  if (port.read("link_layer") != "Ethernet") return std::nullopt;
  std::optional<std::tuple<bool, bool, int>> best;
  for (const std::string& name : sysfs.names_in(port.folder + "gids/")) {
    const std::optional<uint16_t> index = parse_number<uint16_t>(name);
    in6_addr gid{};
    if (!index || inet_pton(AF_INET6, port.read("gids/" + name).c_str(), &gid) != 1) continue;
    // An unused entry has no type.
    const std::string type = port.read("gid_attrs/types/" + name);
    if (type.empty() || IN6_IS_ADDR_UNSPECIFIED(&gid) || IN6_IS_ADDR_V4MAPPED(&gid)) continue;
    const std::tuple<bool, bool, int> merit(!IN6_IS_ADDR_LINKLOCAL(&gid), type == "RoCE v2", -*index);
    if (!best || merit > *best) best = merit;
  }
  return best ? std::optional<unsigned>(-std::get<int>(*best)) : std::nullopt;
}

void fit_to_adapter(const SystemFiles& files, DropInPlan& plan) {
  if (plan.prefers_ipv6_gid) choose_ipv6_gid(files, plan);
  fit_mtu(files, plan);
  fit_sizes(files, plan);
}

}  // namespace rackgauge::compat
