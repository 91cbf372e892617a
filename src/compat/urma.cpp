// The plan that the flags of urma_perftest make, or those of ub_bench, which adds threads, pacing and timing.
#include "bench/limits.h"
#include "compat/translation.h"

namespace rackgauge::compat {
namespace {

using Verb = TestKind::Verb;
using Words = Named<const char*>;

constexpr uint16_t kPort = 21115;
constexpr uint64_t kUrmaDepth = 128;
constexpr uint64_t kReceiveDepth = 512;
constexpr uint64_t kUrmaModeration = 100;
constexpr uint64_t kUrmaMostItersWithPeak = 50'000;
constexpr uint64_t kLargestSendOverRtp = 64 * kKiB;
constexpr uint64_t kLargestSendOverCtp = 4 * kKiB;
constexpr uint64_t kHighestJettyOfControl = 1023;
constexpr Nanos kUrmaEndlessPeriod = 2 * kSecond;
constexpr Nanos kUbBenchStep = 10 * kSecond;

// How the messages of a test are spread over threads and jetties.
struct WorkerLayout {
  uint64_t threads = 1;
  uint64_t queues = 1;  // Of each thread.
  uint64_t depth = 1;   // Of each queue.
  bool timed = true;
  Table table = Table::kBandwidth;
};

void refuse_bandwidth_flags(const Translation& line) {
  for (const char* name : {"bidirection", "infinite", "no_peak", "rate_limit", "qps", "sweep", "bw-only"}) {
    if (line.has(name)) line.refuse(name, "is for the bandwidth tests");
  }
  for (const char* name : {"jettys", "threads"}) {
    if (line.count(name).value_or(1) > 1) line.refuse(name, "is for the bandwidth tests");
  }
}

WorkerLayout read_layout(Translation& line, Tool tool) {
  const bool pipeline = line.has("mode") ? line.choice("mode", kModes) == Mode::kPipeline
                                         : tool == Tool::kUrmaPerftest && !line.kind.latency;
  const uint64_t jetties = line.count("jettys").value_or(1);
  const uint64_t depth = line.send_depth("jfs_depth", pipeline ? kUrmaDepth : 1);
  if (line.kind.latency) {
    refuse_bandwidth_flags(line);
    if (pipeline) line.refuse("mode", "pipeline is for the bandwidth tests");
    return {};
  }
  if (!pipeline && depth > 1)
    line.refuse("jfs_depth", "has no effect with one message in flight", "add --mode pipeline");
  WorkerLayout layout{.threads = line.count("threads").value_or(1),
                      .depth = depth,
                      .timed = tool == Tool::kUbBench && !line.has("bw-only")};
  if (layout.threads > 1 && jetties > 1 && jetties != layout.threads)
    line.refuse("jettys", "differs from --threads", "each thread has one jetty");
  if (layout.threads == 1 && pipeline && !layout.timed) {
    layout.queues = jetties;
  } else if (jetties > layout.threads) {
    if (line.has("threads"))
      line.refuse("jettys", "needs a thread for each jetty, except in pipeline mode with --bw-only");
    layout.threads = jetties;
    line.name_in_messages("--threads", "jettys");
  }
  if (pipeline) {
    layout.table = layout.timed ? Table::kPipeline : Table::kBandwidth;
  } else {
    layout.table = layout.timed ? Table::kSequential : Table::kSequentialUntimed;
  }
  return layout;
}

void read_urma_link(Translation& line) {
  constexpr auto kLinkModes = std::to_array<Words>({{"0", "rm"}, {"1", "rc"}, {"2", "um"}});
  constexpr auto kOrders =
      std::to_array<Words>({{"0", nullptr}, {"1", "target"}, {"2", "initiator"}, {"3", "layer"}, {"4", "none"}});
  constexpr auto kHugePages = std::to_array<Words>({{"2mb", "2m"}, {"1gb", "1g"}, {"any", "any"}});
  if (!line.operands.empty())
    throw usage_error(fmt::format("'{}' is not expected", line.operands.front()), "the server's address goes after -S");
  if (!line.has("dev"))
    line.refuse("dev", "is required", "'rackgauge doctor' lists the devices; shm and tcp work anywhere");
  line.refuse_together("aggr_mode", "bond_mode");
  line.refuse_together("single_path", "bond_level");
  line.choose_link("urma", *line.text("dev"), line.text("server").value_or(""), kPort);
  line.tune("link-mode", line.choice("trans_mode", kLinkModes).value_or("rm"));
  if (const char* order = line.choice("order_type", kOrders).value_or(nullptr)) line.tune("order-type", order);
  if (const auto pages = line.choice("hugepage_size", kHugePages)) line.tune("huge-pages", *pages);
  if (line.has("single_path")) line.tune("bond-level", "port");
  if (line.has("verbose") || line.has("stdout")) line.tune("library-log");
  if (line.has("use_jfce")) line.bench.workload.wait = WaitMode::kSleep;
  line.refuse_without("wait_jfc_timeout", "use_jfce");
  if (line.text("wait_jfc_timeout").value_or("-1") != "-1") {
    line.tune("event-timeout", fmt::format("{}ms", *line.get("wait_jfc_timeout", parse_count)));
  }
}

// As in urma_perftest, a number of credits that is 0, or more than the receive queue holds, gives way to the default.
uint64_t read_credit(Translation& line, std::string_view name, uint64_t receives, uint64_t usual) {
  const uint64_t credits = line.get(name, parse_count).value_or(0);
  if (credits > receives) return line.lower(name, credits, usual, "since it is over the depth of a receive queue");
  return credits == 0 ? usual : credits;
}

void read_urma_queues(Translation& line, WorkerLayout layout) {
  line.refuse_without("credit_threshold", "enable_credit");
  line.refuse_without("credit_notify_cnt", "enable_credit");
  if (line.has("enable_credit")) {
    const uint64_t receives = line.count("jfr_depth").value_or(kReceiveDepth);
    layout.depth = std::min(layout.depth, read_credit(line, "credit_threshold", receives, receives - receives / 4));
    line.tune("acknowledge", read_credit(line, "credit_notify_cnt", receives, std::max<uint64_t>(receives / 4, 1)));
  }
  line.choose_inline(0);
  const bool may_share = !line.has("enable_credit") && line.text("trans_mode") != "2";
  // urma_perftest takes 0 for the default.
  const uint64_t sharing = line.get("jettys_pre_jfr", parse_count).value_or(0);
  line.tune("queues-per-receiver", sharing > 0 ? sharing : (may_share ? layout.queues : 1));
  if (line.kind.verb != Verb::kSend && !line.has("enable_imm")) {
    for (const char* name : {"jfr_depth", "jfr_post_list", "jfc_inline"})
      line.leave_unapplied(name, "this test posts no receives");
  }
  const uint64_t post_list = line.count("jfs_post_list").value_or(1);
  line.tune("post-list", line.lower("jfs_post_list", post_list, layout.depth, "the depth of a send queue"));
  line.tune("receive-list", line.count("jfr_post_list").value_or(1));
  // In urma_perftest, -Q 0 asks for one completion for each list of requests that is posted.
  const uint64_t moderation = line.get("cq_mod", parse_count).value_or(layout.timed ? 1 : kUrmaModeration);
  line.choose_queues(layout.queues, layout.depth, moderation == 0 ? post_list : moderation);
  line.bench.workload.threads = layout.threads;
  line.bench.timed = layout.timed;
}

void read_urma_length(Translation& line, uint64_t queues) {
  line.refuse_together("iters", "duration");
  line.refuse_together("iters", "infinite");
  line.refuse_together("all", "infinite");
  line.refuse_without("inf_period_ms", "infinite");
  Plan& bench = line.bench;
  bench.warmup = line.has("warm_up") ? kBriefWarmup : 0;
  const std::optional<Nanos> duration = line.time("duration");
  if (line.has("infinite")) {
    Nanos period = line.text("infinite")->empty() ? kUrmaEndlessPeriod : *line.time("infinite");
    if (line.has("inf_period_ms")) period = static_cast<Nanos>(*line.count("inf_period_ms")) * kMillisecond;
    if (period < limits::kMinDuration || duration.value_or(kNever) < period)
      line.refuse("infinite", "has a period of 0, or longer than -D", "change it");
    bench.duration = period;
    line.plan.rows_per_size = duration ? static_cast<uint64_t>(*duration / period) : UINT64_MAX;
  } else if (duration) {
    // urma_perftest divides in whole seconds, so we do too wherever that leaves a margin.
    const Nanos unit = *duration >= 4 * kSecond && *duration % kSecond == 0 ? kSecond : 1;
    bench.cooldown = *duration / 4 / unit * unit;
    bench.warmup += bench.cooldown;
    bench.duration = *duration / 2 / unit * unit;
  } else {
    const uint64_t iters = line.count("iters").value_or(line.kind.latency ? 10'000 : 50'000);
    bench.iters = queues * iters;
    line.plan.convention.has_peak = !line.has("no_peak") && iters <= kUrmaMostItersWithPeak;
  }
}

void read_load(Translation& line, const WorkerLayout& layout) {
  line.refuse_without("sweep-duration", "sweep");
  if (const double rate = line.get("qps", parse_rate).value_or(0); rate > 0) {
    line.refuse_together("qps", "rate_limit");
    line.refuse_together("qps", "sweep");
    line.bench.rates = {rate};
  }
  for (const char* name : {"iters", "duration", "infinite", "rate_limit"}) line.refuse_together("sweep", name);
  if (line.has("sweep")) {
    line.bench.sweep_duration = line.time("sweep-duration").value_or(kUbBenchStep);
  } else {
    read_urma_length(line, layout.queues);
  }
  line.choose_rate(1000, layout.depth);
}

// No device takes more, so urma_perftest refuses it before it looks for one. Default sizes are cut to fit instead.
void check_send_size(const Translation& line) {
  const uint64_t largest = line.has("ctp") ? kLargestSendOverCtp : kLargestSendOverRtp;
  if (line.kind.verb != Verb::kSend || line.plan.sizes_are_defaults || line.bench.sizes.back() <= largest) return;
  line.refuse(
      line.has("size") ? "size" : "all",
      fmt::format("is over the {} that a send carries on {}", format_size(largest), line.has("ctp") ? "CTP" : "RTP"),
      "use a smaller size, or a write");
}

void read_urma_control(Translation& line) {
  constexpr auto kProtocols = std::to_array<Named<bool>>({{"tcp", false}, {"ub", true}});
  DropInPlan& plan = line.plan;
  const uint16_t port = line.bench.peer.port.value_or(kPort);
  plan.local_address = line.own_address("bind_ip").value_or("");
  plan.peers = line.get("pair_num", parsers::count(1, limits::kMaxClients).parse).value_or(1);
  if (!plan.is_server() && port + plan.peers - 1 > UINT16_MAX)
    line.refuse("pair_num", "runs past the last port", "lower -P");
  if (line.choice("mgmt", kProtocols) == true)
    line.refuse("mgmt", "ub is not supported", "use ub_bench's --mgmt_proto ub");
  plan.control_over_fabric = line.choice("mgmt_proto", kProtocols).value_or(false);
  if (!plan.control_over_fabric) {
    if (line.has("mgmt_addr")) line.refuse("mgmt_addr", "has no effect without --mgmt_proto ub");
    return;
  }
  if (line.is_in_software()) line.refuse("mgmt_proto", "ub needs a UB device");
  line.refuse_together("mgmt_proto", "bind_ip");
  if (plan.peers > 1) line.refuse("pair_num", "needs control traffic on TCP");
  if (!line.has("mgmt_addr") || port > kHighestJettyOfControl) {
    line.refuse("mgmt_proto", "ub needs --mgmt_addr and a jetty number",
                "give this end's EID, and the same -P below 1024 at both ends");
  }
  plan.local_address = *line.text("mgmt_addr");
}

Format read_urma_format(const Translation& line, Tool tool, bool fetch_and_add, const WorkerLayout& layout) {
  constexpr auto kUnits =
      std::to_array<Named<BandwidthUnit>>({{"kb", {"KB", kKiB}}, {"mb", {"MB", kMiB}}, {"gb", {"GB", kGiB}}});
  const std::array verbs = {"URMA_WRITE", "URMA_READ", "URMA_SEND",
                            fetch_and_add ? "URMA_ATOMIC faa" : "URMA_ATOMIC cas"};
  return {.tool = tool,
          .unit = line.choice("bw_unit", kUnits).value_or(BandwidthUnit()),
          .title =
              fmt::format("{} {}{} Test", verbs[static_cast<size_t>(line.kind.verb)],
                          line.has("bidirection") ? "Bidirectional " : "", line.kind.latency ? "Latency" : "BandWidth"),
          .queues = layout.threads * layout.queues};
}

}  // namespace

void translate_urma(Translation& line, Tool tool) {
  constexpr auto kAtomics = std::to_array<Named<bool>>({{"cas", false}, {"faa", true}});
  constexpr auto kTruths = std::to_array<Named<bool>>({{"true", true}, {"false", false}});
  const bool fetch_and_add = line.choice("atomic_type", kAtomics).value_or(false);
  read_urma_link(line);
  const WorkerLayout layout = read_layout(line, tool);
  line.choose_operation(fetch_and_add);
  const auto parse_power = [&](std::string_view text) {
    return text.empty() ? (line.kind.verb == Verb::kSend ? 12 : 16) : parsers::count(1, 23).parse(text);
  };
  line.choose_sizes(line.get("all", parse_power), line.text("all").value_or("").empty());
  check_send_size(line);
  read_urma_queues(line, layout);
  read_load(line, layout);
  read_urma_control(line);
  line.plan.format = read_urma_format(line, tool, fetch_and_add, layout);
  line.plan.convention.table = layout.table;
  if (line.choice("share_jfr", kTruths) == false)
    line.leave_unapplied("share_jfr", "a UB jetty always has a shared receive queue");
}

}  // namespace rackgauge::compat
