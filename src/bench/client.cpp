#include "bench/client.h"

#include "base/cgroup_limits.h"
#include "base/json/codec.h"

namespace rackgauge {
namespace {

// For telling a peer that we cannot run at all.
constexpr Nanos kNotifyTimeout = 300 * kMillisecond;

void split_into(std::span<const unsigned> cpus, size_t count, CpuList& first, CpuList& rest) {
  first.insert(first.end(), cpus.begin(), cpus.begin() + static_cast<ptrdiff_t>(count));
  rest.insert(rest.end(), cpus.begin() + static_cast<ptrdiff_t>(count), cpus.end());
}

}  // namespace

void Client::connect() {
  const Workload& workload = plan_.workload;
  check_memory();
  if (workload.completion_source() != CompletionSource::kNowhere) {
    phase_ = Phase::kConnect;
    if (plan_.peer.host.empty()) own_peer_.emplace(machine_, plan_.peer);
    PeerPlan target = own_peer_ ? own_peer_->plan() : plan_.peer;
    check_adapter(target);
    for (unsigned index = 0; index < connector_.servers(); ++index) {
      connect_to_server(target, workload.timeout);
      target.port = target.port.value_or(kDefaultPort) + 1;
    }
    if (connector_.servers() > 1)
      peer_->address += fmt::format(" and the {} below", counted(connector_.servers() - 1, "port"));
  }
  phase_ = Phase::kSetup;
  LinkSpec spec = link_spec();
  const NumaSite site(*workload.transport, spec, remotes_.empty() ? std::nullopt : remotes_.front()->local_address(),
                      plan_.numa);
  spec.numa_node = site.node_for_memory();
  place_workers(site.node_for_workers());
  if (remotes_.empty()) outbound_.connect(machine_, workload, spec, Role::kInitiator, nullptr);
  for (const auto& remote : remotes_) {
    if (workload.client_offers()) outbound_.connect(machine_, workload, spec, Role::kInitiator, remote.get());
    if (workload.server_offers()) inbound_.connect(machine_, workload, spec, Role::kResponder, remote.get());
    ask_for_numa(*remote);
    remote->finish_setup();
  }
  numa_.client = site.report(inbound_, outbound_);
  link_ = (workload.client_offers() ? outbound_ : inbound_).connections.front()->facts();
}

// A peer that we start ourselves counts against the same limit.
void Client::check_memory() const {
  const Workload& workload = plan_.workload;
  const CgroupLimits cgroup_limits = CgroupLimits::read(machine_.files);
  const bool with_peer = workload.completion_source() != CompletionSource::kNowhere && plan_.peer.host.empty();
  const uint64_t needed = connector_.servers() * workload.client_memory() + (with_peer ? workload.server_memory() : 0);
  if (needed <= cgroup_limits.memory_bytes) return;
  throw Error(fmt::format("the run needs {} MiB here, and this machine or container has {} MiB", needed / kMiB,
                          cgroup_limits.memory_bytes / kMiB),
              "use fewer threads or smaller messages");
}

// Comes before connecting, so that an absent server does not hide a fault of our own adapter. A server that is there is
// greeted all the same, so that abandon() can tell it the cause.
void Client::check_adapter(const PeerPlan& target) {
  try {
    plan_.workload.transport->probe(link_spec());
  } catch (const Error&) {
    try {
      connect_to_server(target, kNotifyTimeout);
    } catch (const Error&) {
      // The first cause is the one to report.
    }
    peer_.reset();
    phase_ = Phase::kSetup;
    throw;
  }
}

void Client::connect_to_server(const PeerPlan& target, Nanos timeout) {
  phase_ = Phase::kConnect;
  peer_ = {.address = join_host_port(target.host, target.port.value_or(kDefaultPort))};
  if (own_peer_) peer_->own_process = own_peer_->pid();
  remotes_.push_back(connector_.connect(target, timeout, plan_.device));
  phase_ = Phase::kHandshake;
  peer_->host = remotes_.back()->greet(target.token);
}

// A single server on this host places both ends. Several only learn which CPUs we have taken.
void Client::place_workers(std::optional<int> numa_node) {
  const Workload& workload = plan_.workload;
  const size_t ends = std::max<size_t>(remotes_.size(), 1);
  const bool exact = !plan_.cpus.empty();
  CpuRequest request{.workers = static_cast<unsigned>(ends * workload.client_workers()),
                     .cpus = exact ? plan_.cpus : machine_.topology.available(),
                     .exact = exact,
                     .numa_node = numa_node};
  const bool one_host = shares_kernel_with_peer();
  if (!one_host || ends > 1)
    placement_.client = cpu_lease_.emplace(*cpu_ledger_, request, CpuRequest{}).placement().client;
  if (ends > 1) request = {.cpus = placement_.client, .exact = true};

  for (const auto& remote : remotes_) {
    const Placement placed = remote->configure(plan_, one_host ? std::optional(request) : std::nullopt);
    if (!cpu_lease_) placement_.client = placed.client;
    placement_.server.insert(placement_.server.end(), placed.server.begin(), placed.server.end());
    split_into(placed.server, workload.client_offers() ? workload.responders() : 0, peer_answering_cpus_,
               peer_offering_cpus_);
  }
  split_into(placement_.client, workload.client_offers() ? ends * workload.threads : 0, outbound_.cpus, inbound_.cpus);
}

// Only after the connections are made does a server know where its buffers are. Another tool's has no answer.
void Client::ask_for_numa(Remote& remote) {
  const std::string answer = remote.exchange({});
  if (answer.empty()) return;
  const auto theirs = from_peer_json<EndNuma>(answer);
  if (!numa_.server) numa_.server = theirs;
  numa_.server->merge(theirs);
}

bool Client::oversubscribed() const {
  return (cpu_lease_ && cpu_lease_->oversubscribed()) ||
         std::ranges::any_of(remotes_, [](const auto& remote) { return remote->status().oversubscribed; });
}

bool Client::shares_kernel_with_peer() const {
  return own_peer_ || (peer_ && peer_->host && machine_.host.shares_kernel_with(*peer_->host));
}

void Client::finish(const StepResult& last) {
  for (const auto& remote : remotes_) remote->finish(last);
}

void Client::abandon(const Error& reason) {
  for (const auto& remote : remotes_) remote->abandon(reason);
}

}  // namespace rackgauge
