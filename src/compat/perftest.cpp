// perftest's ib_*_bw and ib_*_lat: their flags, and the plan that those make.
#include "compat/translation.h"

namespace rackgauge::compat {
namespace {

using enum ToolFlag::Use;

// clang-format off
constexpr auto kPerftestFlags = std::to_array<ToolFlag>({
    {'d', "ib-dev", "NAME", kTranslated, "--device", "The adapter (the first active one); shm or tcp picks a software transport"},
    {'i', "ib-port", "N", kRenamed, "--ib-port", "Its port (the first active one)"},
    {'x', "gid-index", "N", kRenamed, "--gid-index", "Our GID (chosen so that both ends agree)"},
    {'p', "port", "N", kRenamed, "--port", "The control port (18515)"},
    {0, "bind_ip", "IP", kTranslated, "", "Listen on, or connect from, this address only"},
    {0, "bind_source_ip", "IP", kTranslated, "", "The same"},
    {0, "source_ip", "IP", kTranslated, "", "The same"},
    {0, "ipv6-addr", "", kInherent, "", "IPv6 hosts always work"},
    {'s', "size", "BYTES", kTranslated, "--size", "Of a message (bandwidth: 65536; latency: 2; atomics: 8)"},
    {'a', "all", "", kTranslated, "--size", "Every size from 2 to 2^23"},
    {'n', "iters", "N", kTranslated, "--iters", "Per queue pair (1000; 5000 for write bandwidth)"},
    {'D', "duration", "SECONDS", kTranslated, "--duration", "Run this long; with --run_infinitely, the time between rows (5)"},
    {'f', "margin", "SECONDS", kTranslated, "--warmup", "Unmeasured time at each end of -D (a quarter of it)"},
    {0, "run_infinitely", "", kTranslated, "", "Print a row every -D until interrupted"},
    {0, "perform_warm_up", "", kTranslated, "", "An unmeasured lead-in"},
    {'b', "bidirectional", "", kRenamed, "--bidirectional", "Both ends send, and the two directions are added"},
    {'q', "qp", "N", kTranslated, "--queues", "Queue pairs (1)"},
    {'t', "tx-depth", "N", kTranslated, "--depth", "Of each send queue (128); a latency test has one message in flight"},
    {'r', "rx-depth", "N", kRenamed, "--receive-depth", "Of each receive queue (512)"},
    {'c', "connection", "TYPE", kTranslated, "--link-mode", "RC (the default), or UD for sends"},
    {'A', "atomic_type", "TYPE", kTranslated, "", "FETCH_AND_ADD (the default) or CMP_AND_SWAP"},
    {'N', "noPeak", "", kTranslated, "", "Print 0 for the peak"},
    {'F', "CPU-freq", "", kInherent, "", "The clock does not follow the CPU's frequency, so there is no warning"},
    {0, "report_gbits", "", kTranslated, "", "Bandwidth in 10^9 bits a second, not 2^20 bytes"},
    {0, "output", "WHAT", kTranslated, "", "Print only the bandwidth, message_rate or latency"},
    {0, "rate_limit", "RATE", kTranslated, "", "Offer this much"},
    {0, "rate_units", "UNIT", kTranslated, "", "g for Gbit/s (the default), M for MiB/s, p for messages a second"},
    {0, "rate_limit_type", "TYPE", kTranslated, "", "Only SW"},
    {0, "burst_size", "N", kTranslated, "--arrival", "Messages that fall due together under the limit (the send depth)"},
    {'m', "mtu", "BYTES", kRenamed, "--mtu", "256 to 4096 (the smaller of the two ports')"},
    {'Q', "cq-mod", "N", kTranslated, "--signal-every", "One completion per N messages, at most the send depth (100; 1 above 8 KiB)"},
    {'I', "inline_size", "BYTES", kTranslated, "--inline", "Copy messages up to this size into the request (bandwidth: 0; latency: 220)"},
    {'l', "post_list", "N", kTranslated, "--post-list", "The most requests chained in one post (1)"},
    {0, "recv_post_list", "N", kTranslated, "--receive-list", "Receives chained in one post (1)"},
    {'o', "outs", "N", kRenamed, "--outstanding-reads", "Reads and atomics on the wire (the adapters' most)"},
    {'u', "qp-timeout", "N", kRenamed, "--ack-timeout", "Retransmit after 4.096 us x 2^N (14)"},
    {0, "retry_count", "N", kRenamed, "--retry-count", "Retransmissions before giving up (7)"},
    {'S', "sl", "N", kRenamed, "--service-level", "Service level (0)"},
    {0, "tclass", "N", kRenamed, "--tclass", "Traffic class (0)"},
    {'T', "tos", "N", kRenamed, "--tclass", "The same, with -R"},
    {'L', "hop_limit", "N", kRenamed, "--hop-limit", "For routed packets (64)"},
    {0, "flow_label", "N", kRenamed, "--flow-label", "One label for all queue pairs (0)"},
    {'e', "events", "", kTranslated, "--wait", "Sleep until a completion comes"},
    {'R', "rdma_cm", "", kRenamed, "--rdma-cm", "Connect the queue pairs through librdmacm; control stays on TCP without -z"},
    {'z', "comm_rdma_cm", "", kTranslated, "", "Control traffic goes through librdmacm"},
    {0, "use_hugepages", "", kTranslated, "--huge-pages", "Take buffers from reserved huge pages"},
    {0, "mr_per_qp", "", kRenamed, "--region-per-queue", "Register each queue pair's buffer on its own"},
    {0, "odp", "", kRenamed, "--on-demand-paging", "Register buffers without pinning them"},
    {0, "disable_pcie_relaxed", "", kRenamed, "--strict-ordering", "Do not ask for PCIe relaxed ordering"},
    {0, "write_with_imm", "", kRenamed, "--immediate", "Add immediate data to writes"},
    {0, "send_with_imm", "", kRenamed, "--immediate", "Add immediate data to sends"},
    {0, "use_old_post_send", "", kInherent, "", "Requests always go through ibv_post_send"},
    {0, "pin_cores", "LIST", kRenamed, "--cpus", "The same as --cpus"},
});
// clang-format on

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

std::vector<ToolFlag> perftest_flags() {
  std::vector<ToolFlag> flags(kPerftestFlags.begin(), kPerftestFlags.end());
  add_general_flags(flags);
  add_refused_flags(flags, "rackgauge's buffers are in host memory, so it would measure something else",
                    {"use_cuda=",
                     "use_cuda_bus_id=",
                     "use_cuda_dmabuf",
                     "use_cuda_pcie_mapping",
                     "use_data_direct",
                     "cuda_mem_type=",
                     "use_musa=",
                     "use_musa_bus_id=",
                     "use_musa_dmabuf",
                     "use_musa_pcie_mapping",
                     "use_rocm=",
                     "use_rocm_dmabuf",
                     "use_neuron=",
                     "use_neuron_dmabuf",
                     "use_hl=",
                     "use_mlu=",
                     "use_mlu_dmabuf",
                     "use_opencl=",
                     "opencl_platform_id=",
                     "use_ib_dm_dmabuf=",
                     "gpu_touch=",
                     "mmap=",
                     "mmap-offset=",
                     "use-null-mr",
                     "payload_file_path="});
  add_refused_flags(
      flags, "rackgauge has no raw Ethernet tests",
      {"B/source_mac=", "E/dest_mac=",  "J/dest_ip=",   "K/dest_port=", "k/source_port=", "Y/ethertype=", "Z/server",
       "P/client",      "v/mac_fwd",    "G/use_rss",    "remote_mac=",  "local_mac=",     "remote_ip=",   "local_ip=",
       "remote_port=",  "local_port=",  "tcp",          "raw_ipv6",     "promiscuous",    "sniffer",      "raw_mcast",
       "flows=",        "flows_burst=", "reply_every=", "vlan_en",      "vlan_pcp="});
  add_refused_flags(flags, "see 'rackgauge bench --help' for limits, histograms, checking and placement",
                    {"w/limit_bw=", "y/limit_msgrate=", "C/report-cycles", "H/report-histogram", "U/report-unsorted",
                     "W/report-counters=", "cpu_util", "report-both", "report-per-port", "reversed",
                     "latency_gap=", "data_validation", "data_validation_debug", "numa_node=", "disable_numa"});
  add_refused_flags(flags, "rackgauge lacks this feature; leave it out, or use perftest for this test",
                    {"O/dualport",
                     "g/mcg",
                     "M/MGID=",
                     "X/vector=",
                     "ipv6",
                     "force-link=",
                     "use-srq",
                     "no_lock",
                     "pkey_index=",
                     "dlid=",
                     "typical_pkt_size=",
                     "dont_xchg_versions",
                     "wait_destroy=",
                     "log_dci_streams=",
                     "log_active_dci_streams=",
                     "use_ooo",
                     "congest_type=",
                     "no_enhanced_reorder",
                     "unsolicited_write",
                     "connectionless",
                     "cqe_poll=",
                     "tph_mem=",
                     "cpu_id=",
                     "ph=",
                     "disable_dynamic_polling",
                     "sig_offload"});
  return flags;
}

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
