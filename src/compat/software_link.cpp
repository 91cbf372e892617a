// With `-d tcp` or `-d shm`, a line is first translated and checked as for an adapter, so that trying a script on those
// shows what an adapter would refuse. Only then does the plan move to the software transport.
#include "bench/complete_plan.h"
#include "compat/translation.h"
#include "transport/registry.h"

namespace rackgauge::compat {
namespace {

// A traffic class is a DSCP followed by two bits for ECN.
constexpr uint64_t kEcnValues = 4;

bool takes_option(const Transport& transport, std::string_view name) {
  const TransportOption* const option = find_transport_option(name);
  return option != nullptr && transport.takes(*option);
}

}  // namespace

void Translation::move_to_software() {
  const Transport& software = *software_;
  TransportOptions& tuning = bench.workload.tuning;
  const std::optional<uint64_t> traffic_class = takes_option(software, "dscp") ? tuning.number("tclass") : std::nullopt;
  tuning = keep_options(tuning, [&](const TransportOption& option) { return software.takes(option); });
  if (traffic_class) {
    tuning.set("dscp", std::to_string(*traffic_class / kEcnValues));
    if (*traffic_class % kEcnValues != 0) {
      plan.notices.push_back(fmt::format("{} is applied as DSCP {}, without its ECN bits, which the kernel sets",
                                         flag("--tclass"), *traffic_class / kEcnValues));
    }
  }
  // A server's data connections arrive at the address that it listens on.
  if (!plan.is_server() && !plan.local_address.empty() && takes_option(software, "source-address")) {
    name_in_messages("--source-address", std::string_view(plan.local_address_flag).substr(2));
    const Address source = Address::resolve(plan.local_address, 0, Deadline::after(bench.workload.timeout)).front();
    if (const in6_addr address = source.as_ipv6(); IN6_IS_ADDR_LINKLOCAL(&address)) {
      plan.notices.push_back(
          unapplied_notice(plan.local_address_flag, "a link-local address holds only for the control connection"));
    } else {
      tune("source-address", source.host());
    }
  }

  std::vector<std::string> unapplied;
  for (const ToolFlag& row : flags_) {
    if (!has(row.name) || (traffic_class && row.bench == "--tclass")) continue;
    const TransportOption* const option =
        row.bench.starts_with("--") ? find_transport_option(row.bench.substr(2)) : nullptr;
    if (option != nullptr && !software.takes(*option)) unapplied.push_back(row.spelling());
  }
  if (std::exchange(plan.control_over_fabric, false)) unapplied.push_back(spelling("comm_rdma_cm"));
  plan.prefers_ipv6_gid = false;
  if (!unapplied.empty()) {
    plan.notices.push_back(unapplied_notice(fmt::to_string(fmt::join(unapplied, ", ")),
                                            fmt::format("{} has no adapter to tune", software.name)));
  }
  // Each thread has one connection, whatever the flags say of queues.
  plan.format.queues = bench.workload.threads;
  bench.workload.transport = &software;
  complete(bench);
}

}  // namespace rackgauge::compat
