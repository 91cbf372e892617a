// The plan that the flags of perftest's ib_*_bw and ib_*_lat make.
#include "compat/translation.h"

namespace rackgauge::compat {
namespace {

using Verb = TestKind::Verb;

constexpr uint64_t kPerftestDepth = 128;
constexpr uint64_t kPerftestModeration = 100;
constexpr uint64_t kLargestModeratedSize = 8192;
constexpr uint64_t kHighestPower = 23;
constexpr uint64_t kPerftestMostItersWithPeak = 20'000;
constexpr Nanos kPerftestEndlessPeriod = 5 * kSecond;

void read_perftest_link(Translation& line) {
  if (line.operands.size() > 1) throw usage_error(fmt::format("'{}' is a second host", line.operands[1]), "give one");
  line.refuse_without("tos", "rdma_cm");
  line.refuse_together("tos", "tclass");
  line.refuse_together("pin_cores", "cpus");
  if (line.has("write_with_imm") && line.kind.verb != Verb::kWrite)
    line.refuse("write_with_imm", "is for the write tests");
  if (line.has("send_with_imm") && line.kind.verb != Verb::kSend) line.refuse("send_with_imm", "is for the send tests");
  line.choose_link("verbs", line.text("ib-dev").value_or(""), line.operands.empty() ? "" : line.operands.front(),
                   kPerftestPort);
  const std::string connection = to_lower(line.text("connection").value_or("rc"));
  if (connection != "rc" && connection != "ud")
    line.refuse("connection", *line.text("connection") + " is not supported", "use RC, or UD for sends");
  line.tune("link-mode", connection);
  line.tune("first-device");
  if (line.has("gid-index")) {
    line.leave_unapplied("ipv6", "-x names the GID");
  } else {
    line.plan.prefers_ipv6_gid = line.has("ipv6");
  }
  if (line.has("events")) line.bench.workload.wait = WaitMode::kSleep;
}

void read_perftest_control(Translation& line) {
  DropInPlan& plan = line.plan;
  plan.stock_server = line.kind.latency ? PeerKind::kPerftestLatency : PeerKind::kPerftestBandwidth;
  for (const char* name : {"bind_ip", "bind_source_ip", "source_ip"}) {
    const std::optional<std::string> address = line.own_address(name);
    if (!address) continue;
    if (!plan.local_address.empty() && *address != plan.local_address)
      line.refuse(name, "differs from " + plan.local_address_flag, "give one address");
    plan.local_address = *address;
    plan.local_address_flag = fmt::format("--{}", name);
  }
  plan.control_over_fabric = line.has("comm_rdma_cm");
}

// Flags that the kind of test or of connection has no use for.
void name_idle_perftest_flags(Translation& line) {
  if (line.kind.carries_payload_out()) line.leave_unapplied("outs", "it is for reads and atomics");
  if (line.kind.verb != Verb::kSend && !line.has("write_with_imm")) {
    for (const char* name : {"rx-depth", "recv_post_list"}) line.leave_unapplied(name, "this test posts no receives");
  }
  if (line.bench.workload.tuning.text("link-mode") == "ud") {
    for (const char* name : {"qp-timeout", "retry_count"}) line.leave_unapplied(name, "datagrams are not resent");
  }
  if (!line.has("rate_limit")) line.leave_unapplied("rate_limit_type", "there is no --rate_limit");
  if (line.has("rdma_cm")) return;
  for (const char* name : {"tclass", "hop_limit", "flow_label"}) {
    if (line.has(name)) line.plan.global_route_flags.push_back(line.spelling(name));
  }
}

void read_perftest_queues(Translation& line, uint64_t queues, uint64_t depth) {
  const uint64_t post_list = line.count("post_list").value_or(1);
  line.tune("post-list", line.lower("post_list", post_list, depth, "the depth of a send queue"));
  line.tune("receive-list", line.count("recv_post_list").value_or(1));
  std::optional<uint64_t> moderation = line.count("cq-mod");
  if (!moderation && !line.kind.latency && !line.has("all")) {
    const bool large = line.bench.sizes.front() > kLargestModeratedSize;
    moderation = post_list > 1 ? post_list : (large ? 1 : kPerftestModeration);
  }
  line.choose_queues(queues, depth, moderation);
  line.bench.timed = line.kind.latency;
}

void read_perftest_length(Translation& line, uint64_t queues) {
  line.refuse_together("iters", "duration");
  line.refuse_together("iters", "run_infinitely");
  line.refuse_together("all", "run_infinitely");
  line.refuse_together("margin", "run_infinitely");
  line.refuse_without("margin", "duration");
  Plan& bench = line.bench;
  bench.warmup = line.has("perform_warm_up") ? kBriefWarmup : 0;
  const std::optional<Nanos> duration = line.time("duration");
  if (line.has("run_infinitely")) {
    bench.duration = duration.value_or(kPerftestEndlessPeriod);
    line.plan.rows_per_size = UINT64_MAX;
  } else if (duration) {
    const Nanos margin = line.time("margin").value_or(*duration / 4 / kSecond * kSecond);
    if (2 * margin >= *duration && line.has("margin"))
      line.refuse("margin", "leaves nothing of -D to measure", "use less than half of it");
    bench.warmup += margin;
    bench.duration = *duration - 2 * margin;
    bench.cooldown = margin;
  } else {
    const uint64_t iters = line.count("iters").value_or(line.kind.name == "write_bw" ? 5000 : 1000);
    bench.iters = queues * iters;
    line.plan.convention.has_peak = !line.has("noPeak") && iters <= kPerftestMostItersWithPeak;
  }
}

std::string perftest_title(const Translation& line, bool fetch_and_add) {
  const std::array verbs = {"RDMA_Write", "RDMA_Read", "Send",
                            fetch_and_add ? "Atomic FETCH_AND_ADD" : "Atomic CMP_AND_SWAP"};
  return fmt::format("{} {}{} Test", verbs[static_cast<size_t>(line.kind.verb)],
                     line.has("bidirectional") ? "Bidirectional " : "", line.kind.latency ? "Latency" : "BW");
}

}  // namespace

void translate_perftest(Translation& line) {
  constexpr auto kAtomics = std::to_array<Named<bool>>({{"cmp_and_swap", false}, {"fetch_and_add", true}});
  const uint64_t queues = line.count("qp").value_or(1);
  const uint64_t depth = line.send_depth("tx-depth", kPerftestDepth);
  if (line.kind.latency && queues > 1) line.refuse("qp", "is for the bandwidth tests");
  for (const char* name : {"bidirectional", "run_infinitely"}) {
    if (line.kind.latency && line.has(name)) line.refuse(name, "is for the bandwidth tests");
  }
  if (to_lower(line.text("rate_limit_type").value_or("sw")) != "sw") line.refuse("rate_limit_type", "can only be SW");

  const bool fetch_and_add = line.choice("atomic_type", kAtomics).value_or(true);
  read_perftest_link(line);
  line.choose_operation(fetch_and_add);
  line.choose_sizes(line.has("all") ? std::optional(kHighestPower) : std::nullopt, true);
  read_perftest_memory(line);
  read_perftest_queues(line, queues, depth);
  read_perftest_length(line, queues);
  line.choose_rate(1, depth);
  read_perftest_control(line);
  name_idle_perftest_flags(line);
  line.plan.format = {.title = perftest_title(line, fetch_and_add), .queues = queues};
  read_perftest_reports(line);
}

}  // namespace rackgauge::compat
