// urma_perftest, and ub_bench, which adds threads, pacing and timing to its bandwidth tests.
#include "bench/limits.h"
#include "cli/common_options.h"
#include "cli/compat/translation.h"

namespace rackgauge::compat {
namespace {

using Verb = Kind::Verb;
using Words = Named<const char*>;

constexpr uint16_t kPort = 21115;
constexpr uint64_t kUrmaDepth = 128;
constexpr uint64_t kReceiveDepth = 512;
constexpr uint64_t kUrmaModeration = 100;
constexpr uint64_t kUrmaMostItersWithPeak = 50'000;
constexpr uint64_t kHighestJettyOfControl = 1023;
constexpr Nanos kUrmaEndlessPeriod = 2 * kSecond;

// How the messages of a test are spread over threads and jetties.
struct Spread {
  uint64_t threads = 1;
  uint64_t queues = 1;  // Of each thread.
  uint64_t depth = 1;   // Of each queue.
  bool timed = true;
  Table table = Table::kBandwidth;
};

void refuse_bandwidth_flags(const Translation& line) {
  for (const char* flag : {"bidirection", "infinite", "no_peak", "rate_limit", "qps", "sweep", "bw-only"}) {
    if (line.has(flag)) line.refuse(flag, "is for the bandwidth tests");
  }
  for (const char* flag : {"jettys", "threads"}) {
    if (line.count(flag).value_or(1) > 1) line.refuse(flag, "is for the bandwidth tests");
  }
}

Spread read_spread(Translation& line, Dialect dialect) {
  constexpr auto kModes = std::to_array<Named<bool>>({{"sequential", false}, {"pipeline", true}});
  const bool pipeline = line.choice("mode", kModes).value_or(dialect == Dialect::kUrmaPerftest && !line.kind.latency);
  const uint64_t jetties = line.count("jettys").value_or(1);
  const std::optional<uint64_t> depth = line.count("jfs_depth");
  if (line.kind.latency) {
    refuse_bandwidth_flags(line);
    if (pipeline) line.refuse("mode", "pipeline is for the bandwidth tests");
    return {};
  }
  if (!pipeline && depth.value_or(1) > 1)
    line.refuse("jfs_depth", "has no effect with one message in flight", "add --mode pipeline");
  Spread spread{.threads = line.count("threads").value_or(1),
                .depth = pipeline ? depth.value_or(kUrmaDepth) : 1,
                .timed = dialect == Dialect::kUbBench && !line.has("bw-only")};
  if (spread.threads > 1 && jetties > 1 && jetties != spread.threads)
    line.refuse("jettys", "differs from --threads", "each thread has one jetty");
  if (spread.threads == 1 && pipeline && !spread.timed) {
    spread.queues = jetties;
  } else if (jetties > spread.threads) {
    if (line.has("threads"))
      line.refuse("jettys", "needs a thread for each jetty, except in pipeline mode with --bw-only");
    line.pass("--threads", spread.threads = jetties);
  }
  if (pipeline) {
    spread.table = spread.timed ? Table::kPipeline : Table::kBandwidth;
  } else {
    spread.table = spread.timed ? Table::kSequential : Table::kSequentialUntimed;
  }
  return spread;
}

void read_urma_link(Translation& line) {
  constexpr auto kModes = std::to_array<Words>({{"0", "rm"}, {"1", "rc"}, {"2", "um"}});
  constexpr auto kOrders =
      std::to_array<Words>({{"0", nullptr}, {"1", "target"}, {"2", "initiator"}, {"3", "layer"}, {"4", "none"}});
  constexpr auto kHugePages = std::to_array<Words>({{"2mb", "2m"}, {"1gb", "1g"}, {"any", "any"}});
  if (!line.operands().empty())
    throw usage_error(fmt::format("'{}' is not expected", line.operands().front()),
                      "the server's address goes after -S");
  if (!line.has("dev"))
    line.refuse("dev", "is required", "'rackgauge doctor' lists the devices; shm and tcp work anywhere");
  line.choose_link("urma", *line.text("dev"), line.text("server").value_or(""), kPort);
  line.pass("--link-mode", line.choice("trans_mode", kModes).value_or("rm"));
  if (const char* order = line.choice("order_type", kOrders).value_or(nullptr)) line.pass("--order-type", order);
  if (const auto pages = line.choice("hugepage_size", kHugePages)) line.pass("--huge-pages", *pages);
  line.refuse_together("aggr_mode", "bond_mode");
  line.refuse_together("single_path", "bond_level");
  if (line.has("aggr_mode")) line.pass("--bond-mode", *line.text("aggr_mode"));
  if (line.has("single_path")) line.pass("--bond-level", "port");
  if (line.has("verbose") || line.has("stdout")) line.pass("--library-log");
  if (line.has("use_jfce")) line.pass("--wait", "sleep");
  line.refuse_without("wait_jfc_timeout", "use_jfce");
  if (line.text("wait_jfc_timeout").value_or("-1") != "-1") {
    line.pass("--event-timeout", fmt::format("{}ms", *line.get("wait_jfc_timeout", parse_count)));
  }
}

void read_urma_queues(Translation& line, Spread spread) {
  line.refuse_without("credit_threshold", "enable_credit");
  line.refuse_without("credit_notify_cnt", "enable_credit");
  if (line.has("enable_credit")) {
    const uint64_t receives = line.count("jfr_depth").value_or(kReceiveDepth);
    spread.depth = std::min(spread.depth, line.count("credit_threshold").value_or(receives - receives / 4));
    line.pass("--acknowledge", line.count("credit_notify_cnt").value_or(std::max<uint64_t>(receives / 4, 1)));
  }
  line.choose_queues(spread.queues, spread.depth);
  line.choose_inline(0);
  const bool may_share = !line.has("enable_credit") && line.text("trans_mode") != "2";
  line.pass("--queues-per-receiver", line.count("jettys_pre_jfr").value_or(may_share ? spread.queues : 1));
  const uint64_t post_list = line.count("jfs_post_list").value_or(1);
  line.pass("--post-list", post_list);
  line.pass("--receive-list", line.count("jfr_post_list").value_or(1));
  // As there, 0 means one completion for each post.
  const uint64_t moderation = line.get("cq_mod", parse_count).value_or(spread.timed ? 1 : kUrmaModeration);
  line.pass("--signal-every", moderation == 0 ? post_list : moderation);
  if (!spread.timed) line.pass("--bw-only");
}

Translation::Length read_urma_length(const Translation& line, uint64_t queues) {
  line.refuse_together("iters", "duration");
  line.refuse_together("iters", "infinite");
  line.refuse_together("all", "infinite");
  line.refuse_without("inf_period_ms", "infinite");
  const Nanos warmup = line.has("warm_up") ? kBriefWarmup : 0;
  const std::optional<Nanos> duration = line.time("duration");
  if (line.has("infinite")) {
    Nanos period = line.text("infinite")->empty() ? kUrmaEndlessPeriod : *line.time("infinite");
    if (line.has("inf_period_ms")) period = static_cast<Nanos>(*line.count("inf_period_ms")) * kMillisecond;
    if (period < limits::kMinDuration || duration.value_or(kNever) < period)
      line.refuse("infinite", "has a period of 0, or longer than -D", "change it");
    return {.warmup = warmup,
            .window = period,
            .repeats = duration ? static_cast<uint64_t>(*duration / period) : UINT64_MAX};
  }
  if (!duration)
    return {.iters = queues * line.count("iters").value_or(line.kind.latency ? 10'000 : 50'000), .warmup = warmup};
  // Whole seconds are divided in whole seconds, as there.
  const Nanos unit = *duration >= 4 * kSecond && *duration % kSecond == 0 ? kSecond : 1;
  const Nanos quarter = *duration / 4 / unit * unit;
  return {.warmup = quarter + warmup, .window = *duration / 2 / unit * unit, .cooldown = quarter};
}

// Returns the iterations of each thread, or 0 if it runs by time.
uint64_t read_load(Translation& line, const Spread& spread) {
  constexpr auto kRateUnits =
      std::to_array<Named<Translation::RateUnit>>({{"g", {1e9 / 8, true}}, {"m", {kMiB, true}}, {"p", {1000, false}}});
  line.refuse_without("sweep-duration", "sweep");
  if (line.get("qps", parse_rate).value_or(0) > 0) {
    line.refuse_together("qps", "rate_limit");
    line.pass("--qps", *line.text("qps"));
  }
  for (const char* flag : {"iters", "duration", "infinite", "rate_limit"}) line.refuse_together("sweep", flag);
  line.choose_rate(line.choice("rate_units", kRateUnits).value_or(kRateUnits.front().value), spread.depth,
                   spread.threads);
  if (line.has("sweep")) {
    line.pass("--sweep-duration", line.text("sweep-duration").value_or("10"));
    return 0;
  }
  const Translation::Length length = read_urma_length(line, spread.queues);
  line.choose_length(length);
  return length.iters;
}

void read_control(const Translation& line, Test& test) {
  constexpr auto kProtocols = std::to_array<Named<bool>>({{"tcp", false}, {"ub", true}});
  PeerPlan& peer = test.plan.peer;
  peer.source = line.text("bind_ip").value_or("");
  peer.count =
      line.get("pair_num", [](std::string_view text) { return cli::parse_count_within(text, 1, limits::kMaxClients); })
          .value_or(1);
  if (!test.is_server() && *peer.port + peer.count - 1 > UINT16_MAX)
    line.refuse("pair_num", "runs past the last port", "lower -P");
  if (line.choice("mgmt", kProtocols) == true)
    line.refuse("mgmt", "ub is not supported", "use ub_bench's --mgmt_proto ub");
  peer.control_over_fabric = line.choice("mgmt_proto", kProtocols).value_or(false);
  if (!peer.control_over_fabric) {
    if (line.has("mgmt_addr")) line.refuse("mgmt_addr", "has no effect without --mgmt_proto ub");
    return;
  }
  if (!test.plan.workload.transport->can_carry_control()) line.refuse("mgmt_proto", "ub needs a UB device");
  line.refuse_together("mgmt_proto", "bind_ip");
  if (peer.count > 1) line.refuse("pair_num", "needs control traffic on TCP");
  if (!line.has("mgmt_addr") || *peer.port > kHighestJettyOfControl) {
    line.refuse("mgmt_proto", "ub needs --mgmt_addr and a jetty number",
                "give our EID, and the same -P below 1024 at both ends");
  }
  peer.source = *line.text("mgmt_addr");
}

Format read_urma_format(const Translation& line, Dialect dialect, bool fetch_and_add, const Spread& spread) {
  constexpr auto kUnits =
      std::to_array<Named<BandwidthUnit>>({{"kb", {"KB", kKiB}}, {"mb", {"MB", kMiB}}, {"gb", {"GB", kGiB}}});
  const std::array verbs = {"URMA_WRITE", "URMA_READ", "URMA_SEND",
                            fetch_and_add ? "URMA_ATOMIC faa" : "URMA_ATOMIC cas"};
  return {.dialect = dialect,
          .unit = line.choice("bw_unit", kUnits).value_or(BandwidthUnit()),
          .title =
              fmt::format("{} {}{} Test", verbs[static_cast<size_t>(line.kind.verb)],
                          line.has("bidirection") ? "Bidirectional " : "", line.kind.latency ? "Latency" : "BandWidth"),
          .queues = spread.threads * spread.queues};
}

}  // namespace

Test translate_urma(Translation& line, const Topology& topology, Dialect dialect) {
  constexpr auto kAtomics = std::to_array<Named<bool>>({{"cas", false}, {"faa", true}});
  constexpr auto kTruths = std::to_array<Named<bool>>({{"true", true}, {"false", false}});
  const bool fetch_and_add = line.choice("atomic_type", kAtomics).value_or(false);
  read_urma_link(line);
  const Spread spread = read_spread(line, dialect);
  line.choose_operation(fetch_and_add);
  const auto parse_power = [&](std::string_view text) {
    return text.empty() ? (line.kind.verb == Verb::kSend ? 12 : 16) : cli::parse_count_within(text, 1, 23);
  };
  line.choose_sizes(line.get("all", parse_power), line.text("all").value_or("").empty());
  read_urma_queues(line, spread);
  const uint64_t iters = read_load(line, spread);

  Test test = line.finish(topology, {.format = read_urma_format(line, dialect, fetch_and_add, spread),
                                     .convention = {.table = spread.table}});
  test.convention.has_peak = !line.has("no_peak") && iters > 0 && iters / spread.queues <= kUrmaMostItersWithPeak;
  if (line.choice("share_jfr", kTruths) == false)
    test.notices.emplace_back("a UB jetty always has a shared receive queue, so -j is true");
  read_control(line, test);
  return test;
}

}  // namespace rackgauge::compat
