// urma_perftest, and ub_bench, which adds threads, pacing and timing to its bandwidth tests.
#include "bench/limits.h"
#include "compat/translation.h"

namespace rackgauge::compat {
namespace {

using enum ToolFlag::Use;

// clang-format off
constexpr auto kUrmaFlags = std::to_array<ToolFlag>({
    {'d', "dev", "NAME", kTranslated, "--device", "The device (required); shm or tcp picks a software transport"},
    {0, "eid_idx", "N", kRenamed, "--eid-index", "Which of its EIDs (0)"},
    {'S', "server", "ADDRESS", kTranslated, "HOST", "Be the client of this server"},
    {'P', "port", "N", kRenamed, "--port", "The control port (21115)"},
    {0, "bind_ip", "IP", kTranslated, "", "Listen on, or connect from, this address only"},
    {0, "enable_ipv6", "", kInherent, "", "IPv6 always works"},
    {'s', "size", "BYTES", kTranslated, "--size", "Of a message (bandwidth: 65536; latency: 2; atomics: 8)"},
    {'a', "all", "[N]", kTranslated, "--size", "Every size from 2 to 2^N (16; sends: 12)"},
    {'n', "iters", "N", kTranslated, "--iters", "Per jetty (bandwidth: 50000; latency: 10000)"},
    {'D', "duration", "SECONDS", kTranslated, "--duration", "Run this long, and measure the middle half"},
    {'y', "infinite", "[SECONDS]", kTranslated, "--duration", "Print a row this often (2), until interrupted or for -D"},
    {0, "inf_period_ms", "N", kTranslated, "--duration", "That period, in milliseconds"},
    {'w', "warm_up", "", kTranslated, "", "An unmeasured lead-in"},
    {'B', "bidirection", "", kRenamed, "--bidirectional", "Both ends send, and the two directions are added"},
    {'J', "jettys", "N", kTranslated, "--queues", "Jetties (1)"},
    {'T', "jfs_depth", "N", kTranslated, "--depth", "Of each send queue (128); a latency test has one message in flight"},
    {'R', "jfr_depth", "N", kRenamed, "--receive-depth", "Of each receive queue (512)"},
    {'p', "trans_mode", "N", kTranslated, "--link-mode", "0 for RM (the default), 1 for RC, 2 for UM"},
    {0, "ctp", "", kRenamed, "--ctp", "Use CTP in place of RTP"},
    {'A', "atomic_type", "TYPE", kTranslated, "", "cas (the default) or faa"},
    {'N', "no_peak", "", kTranslated, "", "Print 0 for the peak"},
    {0, "bw_unit", "UNIT", kTranslated, "", "KB, MB (the default) or GB, all powers of 1024"},
    {0, "rate_limit", "RATE", kTranslated, "", "Offer this much"},
    {0, "rate_units", "UNIT", kTranslated, "", "G for Gbit/s (the default), M for MiB/s, P for thousands of messages a second"},
    {0, "burst_size", "N", kTranslated, "--arrival", "Messages that fall due together under the limit (the send depth)"},
    {'v', "verbose", "", kTranslated, "--library-log", "Show liburma's log on standard error"},
    {0, "stdout", "", kTranslated, "--library-log", "The same"},
    {'Q', "cq_mod", "N", kTranslated, "--signal-every", "One completion per N messages, at most the send depth (100)"},
    {'C', "jfc_depth", "N", kRenamed, "--completion-depth", "The least depth of the completion queue"},
    {'I', "inline_size", "BYTES", kTranslated, "--inline", "Copy messages up to this size into the request (0)"},
    {'l', "jfs_post_list", "N", kTranslated, "--post-list", "The most requests chained in one post (1)"},
    {'r', "jfr_post_list", "N", kTranslated, "--receive-list", "Receives chained in one post (1)"},
    {'e', "use_jfce", "", kTranslated, "--wait", "Sleep until a completion comes"},
    {0, "wait_jfc_timeout", "MS", kTranslated, "--event-timeout", "With -e, the longest single wait"},
    {'c', "jfc_inline", "", kRenamed, "--inline-completions", "Let small receives arrive inside their completion"},
    {'L', "lock_free", "", kRenamed, "--lock-free", "Leave out the provider's locks"},
    {'O', "priority", "N", kRenamed, "--priority", "0 to 15 (the first that suits RTP or CTP)"},
    {'E', "err_timeout", "N", kRenamed, "--ack-timeout", "Give up after 4.096 us x 2^N (17)"},
    {'j', "share_jfr", "BOOL", kTranslated, "", "Always true, as on every UB device"},
    {0, "jettys_pre_jfr", "N", kTranslated, "--queues-per-receiver", "Jetties that share a receive queue (all)"},
    {0, "seg_pre_jetty", "", kRenamed, "--region-per-queue", "Register each jetty's buffer on its own"},
    {0, "sge_num", "N", kRenamed, "--pieces", "Gather each message from N pieces (1)"},
    {0, "enable_imm", "", kRenamed, "--immediate", "Add immediate data to writes and sends"},
    {0, "enable_credit", "", kTranslated, "--acknowledge", "The receiver's worker acknowledges sends"},
    {0, "credit_threshold", "N", kTranslated, "", "The most that go unacknowledged (3/4 of the receive depth)"},
    {0, "credit_notify_cnt", "N", kTranslated, "--acknowledge", "Acknowledge after this many, or when idle (1/4 of it)"},
    {0, "order_type", "N", kTranslated, "--order-type", "0 by mode (the default), 1 target, 2 initiator, 3 lower layer, 4 none"},
    {0, "page_size", "BYTES", kRenamed, "--align", "Align buffers to this"},
    {0, "hugepage_size", "SIZE", kTranslated, "--huge-pages", "Take buffers from huge pages of 2MB, 1GB or ANY size"},
    {0, "bond_mode", "MODE", kRenamed, "--bond-mode", "standalone (the default), active_backup or balance"},
    {0, "aggr_mode", "MODE", kRenamed, "--bond-mode", "The same"},
    {0, "bond_level", "LEVEL", kRenamed, "--bond-level", "iodie (the default with --ctp) or port"},
    {0, "single_path", "", kTranslated, "--bond-level", "The same as --bond_level port"},
    {0, "pair_num", "N", kTranslated, "", "Client: load servers on N consecutive ports. Server: take N clients together"},
    {0, "tp_aware", "", kRenamed, "--tp-aware", "Choose and activate the transport path ourselves"},
    {'u', "uboe", "", kRenamed, "--uboe", "UB over Ethernet; implies --tp_aware"},
    {0, "sip", "IP", kRenamed, "--source-ip", "Our address, for -u"},
    {0, "dip", "IP", kRenamed, "--dest-ip", "The peer's address, for -u"},
    {0, "dscp", "N", kRenamed, "--dscp", "For -u"},
    {0, "vlan", "N", kRenamed, "--vlan", "For -u"},
    {0, "sl", "N", kRenamed, "--service-level", "For -u"},
    {'F', "cpu_freq_f", "", kInherent, "", "The clock does not follow the CPU's frequency, so there is no drift to report"},
});

constexpr auto kOnlyUbBench = std::to_array<ToolFlag>({
    {0, "mode", "MODE", kTranslated, "--mode", "sequential (the default) has one message in flight, and pipeline a full queue"},
    {0, "threads", "N", kRenamed, "--threads", "Workers, each with its own jetty and completion queue (1)"},
    {0, "qps", "RATE", kTranslated, "--qps", "Messages per second per thread, in either mode (0: unpaced)"},
    {0, "sweep", "RATES", kRenamed, "--sweep", "START:END:STEP per thread; or a list, or auto"},
    {0, "sweep-duration", "SECONDS", kTranslated, "--sweep-duration", "Of each step (10)"},
    {0, "bw-only", "", kTranslated, "--bw-only", "Count messages without timing them"},
    {0, "mgmt_proto", "NAME", kTranslated, "", "Control traffic goes over tcp (the default) or ub; then -S is an EID and -P a jetty"},
    {0, "mgmt_addr", "EID", kTranslated, "", "Our EID, for --mgmt_proto ub"},
});

constexpr ToolFlag kOnlyUrmaPerftest = {0, "mgmt", "NAME", kTranslated, "", "Only tcp; ub_bench has --mgmt_proto ub"};
// clang-format on

using Verb = TestKind::Verb;
using Words = Named<const char*>;

constexpr uint16_t kPort = 21115;
constexpr uint64_t kUrmaDepth = 128;
constexpr uint64_t kReceiveDepth = 512;
constexpr uint64_t kUrmaModeration = 100;
constexpr uint64_t kUrmaMostItersWithPeak = 50'000;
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
  const std::optional<uint64_t> depth = line.count("jfs_depth");
  if (line.kind.latency) {
    refuse_bandwidth_flags(line);
    if (pipeline) line.refuse("mode", "pipeline is for the bandwidth tests");
    return {};
  }
  if (!pipeline && depth.value_or(1) > 1)
    line.refuse("jfs_depth", "has no effect with one message in flight", "add --mode pipeline");
  WorkerLayout layout{.threads = line.count("threads").value_or(1),
                      .depth = pipeline ? depth.value_or(kUrmaDepth) : 1,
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

void read_urma_queues(Translation& line, WorkerLayout layout) {
  line.refuse_without("credit_threshold", "enable_credit");
  line.refuse_without("credit_notify_cnt", "enable_credit");
  if (line.has("enable_credit")) {
    const uint64_t receives = line.count("jfr_depth").value_or(kReceiveDepth);
    layout.depth = std::min(layout.depth, line.count("credit_threshold").value_or(receives - receives / 4));
    line.tune("acknowledge", line.count("credit_notify_cnt").value_or(std::max<uint64_t>(receives / 4, 1)));
  }
  line.choose_inline(0);
  const bool may_share = !line.has("enable_credit") && line.text("trans_mode") != "2";
  line.tune("queues-per-receiver", line.count("jettys_pre_jfr").value_or(may_share ? layout.queues : 1));
  const uint64_t post_list = line.count("jfs_post_list").value_or(1);
  line.tune("post-list", post_list);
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
  line.choose_rate(1000, layout.depth);
  if (line.has("sweep")) {
    line.bench.sweep_duration = line.time("sweep-duration").value_or(kUbBenchStep);
  } else {
    read_urma_length(line, layout.queues);
  }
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
  if (!line.bench.workload.transport->can_carry_control()) line.refuse("mgmt_proto", "ub needs a UB device");
  line.refuse_together("mgmt_proto", "bind_ip");
  if (plan.peers > 1) line.refuse("pair_num", "needs control traffic on TCP");
  if (!line.has("mgmt_addr") || port > kHighestJettyOfControl) {
    line.refuse("mgmt_proto", "ub needs --mgmt_addr and a jetty number",
                "give our EID, and the same -P below 1024 at both ends");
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

std::vector<ToolFlag> urma_flags(bool of_ub_bench) {
  std::vector<ToolFlag> flags(kUrmaFlags.begin(), kUrmaFlags.end());
  add_general_flags(flags);
  add_refused_flags(flags, "rackgauge lacks this feature; leave it out, or use urma_perftest for this test",
                    {"b/simplex_mode", "f/use_flat_api", "K/token_policy=", "z/use_bonding",
                     "min_size=", "max_size=", "share_jfs", "enable_notify", "enable_sync_stream",
                     "enable_err_continue", "enable_write_dirty=", "tp_reuse", "async_import", "jetty_id=", "va="});
  add_refused_flags(flags, "user-managed transport paths are refused by urma_perftest too",
                    {"enable_user_tp", "oor_en", "spray_en", "cc_en", "cc_alg=", "retry_num=", "ack_timeout="});
  if (of_ub_bench) {
    flags.insert(flags.begin(), kOnlyUbBench.begin(), kOnlyUbBench.end());
  } else {
    flags.push_back(kOnlyUrmaPerftest);
  }
  return flags;
}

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
  read_urma_queues(line, layout);
  read_load(line, layout);
  read_urma_control(line);
  line.plan.format = read_urma_format(line, tool, fetch_and_add, layout);
  line.plan.convention.table = layout.table;
  if (line.choice("share_jfr", kTruths) == false)
    line.plan.notices.emplace_back("a UB jetty always has a shared receive queue, so -j is true");
}

}  // namespace rackgauge::compat
