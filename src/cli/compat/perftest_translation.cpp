#include "cli/compat/translation.h"

namespace rackgauge::compat {
namespace {

using Verb = Kind::Verb;

constexpr uint64_t kPerftestDepth = 128;
constexpr uint64_t kPerftestModeration = 100;
constexpr uint64_t kLargestModeratedSize = 8192;
constexpr uint64_t kHighestPower = 23;
constexpr uint64_t kPerftestMostItersWithPeak = 20'000;
constexpr Nanos kPerftestEndlessPeriod = 5 * kSecond;

void read_perftest_link(Translation& line) {
  if (line.operands().size() > 1)
    throw usage_error(fmt::format("'{}' is a second host", line.operands()[1]), "give one");
  line.choose_link("verbs", line.text("ib-dev").value_or(""), line.operands().empty() ? "" : line.operands().front(),
                   kPerftestPort);
  const std::string connection = to_lower(line.text("connection").value_or("rc"));
  if (connection != "rc" && connection != "ud")
    line.refuse("connection", *line.text("connection") + " is not supported", "use RC, or UD for sends");
  line.pass("--link-mode", connection);
  line.refuse_without("tos", "rdma_cm");
  line.refuse_together("tos", "tclass");
  line.refuse_together("pin_cores", "cpus");
  if (line.has("tos")) line.pass("--tclass", line.get("tos", parse_count).value());
  if (line.has("pin_cores")) line.pass("--cpus", *line.text("pin_cores"));
  if (line.has("events")) line.pass("--wait", "sleep");
  if (line.has("use_hugepages")) line.pass("--huge-pages", "any");
  if (line.has("write_with_imm") && line.kind.verb != Verb::kWrite)
    line.refuse("write_with_imm", "is for the write tests");
  if (line.has("send_with_imm") && line.kind.verb != Verb::kSend) line.refuse("send_with_imm", "is for the send tests");
  if (line.has("write_with_imm") || line.has("send_with_imm")) line.pass("--immediate");
}

void read_perftest_queues(Translation& line, uint64_t queues, uint64_t depth) {
  const uint64_t post_list = line.count("post_list").value_or(1);
  line.choose_queues(queues, depth);
  line.choose_inline(line.kind.latency ? std::nullopt : std::optional<uint64_t>(0));
  line.pass("--post-list", post_list);
  line.pass("--receive-list", line.count("recv_post_list").value_or(1));
  if (line.has("cq-mod")) {
    line.pass("--signal-every", *line.count("cq-mod"));
  } else if (!line.kind.latency && !line.has("all")) {
    const bool large =
        line.get("size", parse_size).value_or(line.kind.verb == Verb::kAtomic ? 0 : UINT64_MAX) > kLargestModeratedSize;
    line.pass("--signal-every", post_list > 1 ? post_list : (large ? 1 : kPerftestModeration));
  }
  if (!line.kind.latency) line.pass("--bw-only");
}

Translation::Length read_perftest_length(const Translation& line, uint64_t queues) {
  line.refuse_together("iters", "duration");
  line.refuse_together("iters", "run_infinitely");
  line.refuse_together("all", "run_infinitely");
  line.refuse_together("margin", "run_infinitely");
  line.refuse_without("margin", "duration");
  const Nanos warmup = line.has("perform_warm_up") ? kBriefWarmup : 0;
  const std::optional<Nanos> duration = line.time("duration");
  if (line.has("run_infinitely"))
    return {.warmup = warmup, .window = duration.value_or(kPerftestEndlessPeriod), .repeats = UINT64_MAX};
  if (!duration)
    return {.iters = queues * line.count("iters").value_or(line.kind.name == "write_bw" ? 5000 : 1000),
            .warmup = warmup};
  const Nanos margin = line.time("margin").value_or(*duration / 4 / kSecond * kSecond);
  if (2 * margin >= *duration && line.has("margin"))
    line.refuse("margin", "leaves nothing of -D to measure", "use less than half of it");
  return {.warmup = margin + warmup, .window = *duration - 2 * margin, .cooldown = margin};
}

Format read_perftest_format(const Translation& line, bool fetch_and_add, uint64_t queues) {
  constexpr auto kOutputs = std::to_array<Named<Only>>(
      {{"bandwidth", Only::kBandwidth}, {"message_rate", Only::kMessageRate}, {"latency", Only::kLatency}});
  Format format{.only = line.choice("output", kOutputs).value_or(Only::kEverything), .queues = queues};
  if (line.has("output") && (format.only == Only::kLatency) != line.kind.latency)
    line.refuse("output", "names what this test does not measure");
  if (line.has("report_gbits")) format.unit = {"Gb", 1e9 / 8};
  const std::array verbs = {"RDMA_Write", "RDMA_Read", "Send",
                            fetch_and_add ? "Atomic FETCH_AND_ADD" : "Atomic CMP_AND_SWAP"};
  format.title = fmt::format("{} {}{} Test", verbs[static_cast<size_t>(line.kind.verb)],
                             line.has("bidirectional") ? "Bidirectional " : "", line.kind.latency ? "Latency" : "BW");
  return format;
}

}  // namespace

Test translate_perftest(Translation& line, const Topology& topology) {
  constexpr auto kAtomics = std::to_array<Named<bool>>({{"cmp_and_swap", false}, {"fetch_and_add", true}});
  constexpr auto kRateUnits =
      std::to_array<Named<Translation::RateUnit>>({{"g", {1e9 / 8, true}}, {"m", {kMiB, true}}, {"p", {1, false}}});
  const uint64_t queues = line.count("qp").value_or(1);
  const uint64_t queue_depth = line.count("tx-depth").value_or(kPerftestDepth);
  const uint64_t depth = line.kind.latency ? 1 : queue_depth;
  if (line.kind.latency && queues > 1) line.refuse("qp", "is for the bandwidth tests");
  for (const char* flag : {"bidirectional", "run_infinitely"}) {
    if (line.kind.latency && line.has(flag)) line.refuse(flag, "is for the bandwidth tests");
  }
  if (to_lower(line.text("rate_limit_type").value_or("sw")) != "sw") line.refuse("rate_limit_type", "can only be SW");

  const bool fetch_and_add = line.choice("atomic_type", kAtomics).value_or(true);
  read_perftest_link(line);
  line.choose_operation(fetch_and_add);
  line.choose_sizes(line.has("all") ? std::optional(kHighestPower) : std::nullopt, true);
  read_perftest_queues(line, queues, depth);
  const Translation::Length length = read_perftest_length(line, queues);
  line.choose_length(length);
  line.choose_rate(line.choice("rate_units", kRateUnits).value_or(kRateUnits.front().value), depth, 1);

  Test test = line.finish(topology, {.format = read_perftest_format(line, fetch_and_add, queues)});
  test.convention.has_peak =
      !line.has("noPeak") && length.iters > 0 && length.iters / queues <= kPerftestMostItersWithPeak;
  PeerPlan& peer = test.plan.peer;
  peer.kind = line.kind.latency ? PeerKind::kPerftestLatency : PeerKind::kPerftestBandwidth;
  peer.reported_bytes_per_unit = test.format.unit.bytes;
  for (const char* flag : {"bind_ip", "bind_source_ip", "source_ip"})
    peer.source = line.text(flag).value_or(peer.source);
  if (line.has("comm_rdma_cm") && !test.plan.workload.transport->can_carry_control()) {
    test.notices.emplace_back("without an adapter, -z/--comm_rdma_cm leaves control traffic on TCP");
  } else {
    peer.control_over_fabric = line.has("comm_rdma_cm");
  }
  return test;
}

}  // namespace rackgauge::compat
