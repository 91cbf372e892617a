#include "bench/peer_options.h"

#include <fmt/format.h>

#include "base/address.h"
#include "base/host_option.h"
#include "base/memory_policy.h"
#include "bench/complete_plan.h"
#include "bench/control/auth.h"
#include "bench/limits.h"
#include "inventory/numa_nodes.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

HostAndPort read_host(std::string_view text, bool over_ssh, PeerPlan& peer) {
  const SshTarget target = over_ssh || text.find('@') != std::string_view::npos
                               ? parse_ssh_target(text)
                               : SshTarget{parsers::host_and_port(1).parse(text)};
  if (!over_ssh && !target.destination.empty()) {
    throw usage_error(fmt::format("'{}' includes a user name, which is only for ssh", trim(text)),
                      fmt::format("add --ssh; or, if 'rackgauge serve' runs there, write {}", target.server.host));
  }
  check_zone(target.server.host);
  peer.ssh_destination = target.destination;
  return target.server;
}

NumaChoice parse_numa_choice(std::string_view text) {
  if (to_lower(trim(text)) == "any") return {.any = true};
  const std::optional<int> node = parse_number<int>(trim(text));
  if (node >= 0 && node < kMaxNumaNodes) return {node};
  throw usage_error(fmt::format("'{}' is not a NUMA node", text), "give a node's number, such as 0, or any");
}

void check_node_exists(const NumaChoice& choice) {
  std::vector<int> nodes = inventory::NumaNodes({}).all();
  // A kernel without NUMA lists no nodes, and other tools call its one node 0.
  if (nodes.empty()) nodes = {0};
  if (!choice.node || std::ranges::count(nodes, *choice.node) > 0) return;
  throw usage_error(fmt::format("this host has no NUMA node {}", *choice.node),
                    fmt::format("choose from {}", fmt::join(nodes, ", ")));
}

// A peer on this host follows --numa-node, unless it is given a node of its own.
void complete_peer_numa(Plan& plan) {
  PeerPlan& peer = plan.peer;
  refuse_if(peer.numa.is_given() && !peer.host.empty() && !peer.uses_ssh(),
            "--peer-numa-node cannot be combined with HOST",
            "give --numa-node to 'rackgauge serve' on that host, or add --ssh");
  refuse_if(peer.numa.is_given() && plan.workload.transport != nullptr &&
                plan.workload.completion_source() == CompletionSource::kNowhere,
            "that transport has no peer, so --peer-numa-node has no effect", "leave out --peer-numa-node");
  if (!peer.host.empty()) return;
  if (!peer.numa.is_given()) peer.numa = plan.numa;
  naming("--peer-numa-node", [&] { check_node_exists(peer.numa); });
}

}  // namespace

void add_peer_options(Options& options, Plan& plan) {
  const Parser<const Transport*> transport = {
      "NAME", [](std::string_view name) { return &find_named(transports(), name); },
      [](const Transport* chosen) { return std::string(chosen == nullptr ? "" : chosen->name); }};
  // What HOST may be depends on --ssh, so complete_peer_options() reads both.
  const auto read_later = [](std::string_view) {};
  options.group("Link");
  options.add_action("HOST", "", "The other end: node7, 192.0.2.7:18601, [::1], fe80::1%eth0; with --ssh, user@node7",
                     read_later);
  options.add_action("--ssh", "", "Start the server on HOST through ssh, or through $RACKGAUGE_SSH, for this run only",
                     read_later);
  Option& chosen = options.add("--transport", plan.workload.transport, transport, list_names(transports()))
                       .with_scope(Scope::kBothEnds);
  if (plan.workload.transport == nullptr) chosen.with_default("shm; tcp when HOST is given");
  options.add("--device", plan.device, parsers::text("NAME"),
              "The adapter to use; for tcp, our interface. The other end uses the address that HOST names");
  options.add("--port", plan.peer.port, parsers::count(1, UINT16_MAX), "The server's port")
      .with_default(fmt::format("{}; with --ssh, any free one", kDefaultPort));
  add_token_option(options, "The secret shared with 'rackgauge serve' on HOST");
  options
      .add("--timeout", plan.workload.timeout, parsers::time(limits::kMinTimeout, limits::kMaxTimeout),
           "Give up if the peer does not reply for this long")
      .with_scope(Scope::kBothEnds);
}

void add_numa_options(Options& options, Plan& plan) {
  add_numa_option(options, plan.numa);
  options
      .add("--peer-numa-node", plan.peer.numa, Parser<NumaChoice>{"N|any", parse_numa_choice, &NumaChoice::text},
           "The NUMA node for a peer that is started on this host or with --ssh")
      .with_default("its adapter's; on this host, --numa-node");
}

void add_numa_option(Options& options, NumaChoice& choice) {
  const auto parse = [](std::string_view text) {
    const NumaChoice parsed = parse_numa_choice(text);
    check_node_exists(parsed);
    return parsed;
  };
  options
      .add("--numa-node", choice, Parser<NumaChoice>{"N|any", parse, &NumaChoice::text},
           "The NUMA node for this end's workers, queues and buffers")
      .with_default("the adapter's");
}

void complete_peer_options(Plan& plan, const Options& options) {
  const bool over_ssh = options.given("--ssh");
  refuse_if(over_ssh && !options.given("HOST"), "--ssh needs a HOST", "name the host to start the server on");
  options.refuse_together("--ssh", "--token-file", "--ssh makes a token of its own, so leave out --token-file");
  for (const std::string& text : options["HOST"].typed) {
    HostAndPort server;
    naming("HOST", [&] { server = read_host(text, over_ssh, plan.peer); });
    plan.peer.host = server.host;
    merge_port(plan.peer.port, server.port, "HOST");
  }
  complete_peer_numa(plan);
  plan.peer.token = read_token(options);
}

Parser<CpuList> parsers::cpus() {
  return {"LIST", [](std::string_view text) {
            CpuList chosen = parse_cpu_list(text);
            check_cpus_are_ours(chosen);
            return chosen;
          }};
}

void add_token_option(Options& options, std::string help) {
  options.add_action("--token-file", "FILE", std::move(help), [](std::string_view) {}).input();
}

std::string read_token(const Options& options) {
  std::string token;
  for (const std::string& file : options["--token-file"].typed)
    naming("--token-file", [&] { token = control::read_token_file(file); });
  return token;
}

}  // namespace rackgauge
