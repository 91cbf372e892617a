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
  if (line.has("events")) line.bench.workload.wait = WaitMode::kSleep;
  if (line.has("use_hugepages")) line.tune("huge-pages", "any");
}

void read_perftest_control(Translation& line) {
  DropInPlan& plan = line.plan;
  plan.stock_server = line.kind.latency ? PeerKind::kPerftestLatency : PeerKind::kPerftestBandwidth;
  for (const char* name : {"bind_ip", "bind_source_ip", "source_ip"}) {
    plan.local_address = line.own_address(name).value_or(plan.local_address);
    if (line.has(name)) plan.local_address_flag = fmt::format("--{}", name);
  }
  if (!line.has("comm_rdma_cm")) return;
  plan.control_over_fabric = line.bench.workload.transport->can_carry_control();
  if (!plan.control_over_fabric)
    plan.notices.emplace_back("without an adapter, -z/--comm_rdma_cm leaves control traffic on TCP");
}

void read_perftest_queues(Translation& line, uint64_t queues, uint64_t depth) {
  const uint64_t post_list = line.count("post_list").value_or(1);
  line.tune("post-list", post_list);
  line.tune("receive-list", line.count("recv_post_list").value_or(1));
  std::optional<uint64_t> moderation = line.count("cq-mod");
  if (!moderation && !line.kind.latency && !line.has("all")) {
    const bool large = line.bench.sizes.front() > kLargestModeratedSize;
    moderation = post_list > 1 ? post_list : (large ? 1 : kPerftestModeration);
  }
  line.choose_queues(queues, depth, moderation);
  line.choose_inline(line.kind.latency ? std::nullopt : std::optional<uint64_t>(0));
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

Format read_perftest_format(const Translation& line, bool fetch_and_add, uint64_t queues) {
  constexpr auto kOutputs = std::to_array<Named<OutputFilter>>({{"bandwidth", OutputFilter::kBandwidth},
                                                                {"message_rate", OutputFilter::kMessageRate},
                                                                {"latency", OutputFilter::kLatency}});
  Format format{.only = line.choice("output", kOutputs).value_or(OutputFilter::kEverything), .queues = queues};
  if (line.has("output") && (format.only == OutputFilter::kLatency) != line.kind.latency)
    line.refuse("output", "names what this test does not measure");
  if (line.has("report_gbits")) format.unit = {"Gb", 1e9 / 8};
  const std::array verbs = {"RDMA_Write", "RDMA_Read", "Send",
                            fetch_and_add ? "Atomic FETCH_AND_ADD" : "Atomic CMP_AND_SWAP"};
  format.title = fmt::format("{} {}{} Test", verbs[static_cast<size_t>(line.kind.verb)],
                             line.has("bidirectional") ? "Bidirectional " : "", line.kind.latency ? "Latency" : "BW");
  return format;
}

}  // namespace

void translate_perftest(Translation& line) {
  constexpr auto kAtomics = std::to_array<Named<bool>>({{"cmp_and_swap", false}, {"fetch_and_add", true}});
  const uint64_t queues = line.count("qp").value_or(1);
  const uint64_t queue_depth = line.count("tx-depth").value_or(kPerftestDepth);
  const uint64_t depth = line.kind.latency ? 1 : queue_depth;
  if (line.kind.latency && queues > 1) line.refuse("qp", "is for the bandwidth tests");
  for (const char* name : {"bidirectional", "run_infinitely"}) {
    if (line.kind.latency && line.has(name)) line.refuse(name, "is for the bandwidth tests");
  }
  if (to_lower(line.text("rate_limit_type").value_or("sw")) != "sw") line.refuse("rate_limit_type", "can only be SW");

  const bool fetch_and_add = line.choice("atomic_type", kAtomics).value_or(true);
  read_perftest_link(line);
  line.choose_operation(fetch_and_add);
  line.choose_sizes(line.has("all") ? std::optional(kHighestPower) : std::nullopt, true);
  read_perftest_queues(line, queues, depth);
  read_perftest_length(line, queues);
  line.choose_rate(1, depth);
  read_perftest_control(line);
  line.plan.format = read_perftest_format(line, fetch_and_add, queues);
}

}  // namespace rackgauge::compat
